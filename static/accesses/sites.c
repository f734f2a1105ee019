/* Lists a loop's loads, stores and promoted slots, and finds the declared object that each stays
 * in, from the symbol table or the frame's debug information. Loads of read-only data are left out.
 *
 * Needs an Instance. It assumes that a subscript stays inside its array, as the languages
 * require. */
#include "static/accesses/sites.h"

#include "static/accesses/lifetime.h"

static bool is_copy_within(const InlinedCfg *inlined, int context, int outer)
{
    return context != NO_CONTEXT &&
           inlined->contexts[context].entry >= inlined->contexts[outer].entry &&
           inlined->contexts[context].entry < inlined->contexts[outer].end;
}

static int frame_owner(const Graph *graph, int block, Origin origin, int64_t offset, Span *place)
{
    return graph_stack_place(graph, graph->inlined->blocks[block].context, origin.root, offset,
                             place);
}

bool recursion_only_reads(const Graph *graph, int call_block)
{
    const InlinedCfg *inlined = graph->inlined;
    int target = inlined->blocks[call_block].recursion_target;
    for (int block = inlined->contexts[target].entry; block < inlined->contexts[target].end;
         block++) {
        const InlinedBlock *inlined_block = &inlined->blocks[block];
        if (inlined->forest->position[block] < 0 || inlined_block->is_error)
            continue;
        if (inlined_block->ending == ENDS_IN_CALL) {
            const LibraryRoutine *routine = inlined_block->call->callee.routine;
            bool is_self = inlined_block->call->callee.address ==
                           inlined->contexts[target].cfg->symbol->address;
            if (routine ? routine->kind > ROUTINE_RELEASE
                        : !is_self &&
                              (inlined_block->call_kind != CALL_RECURSIVE ||
                               !is_copy_within(inlined, inlined_block->recursion_target, target)))
                return false;
        }
        for (ValueId id = graph->blocks[block].values.begin; id < graph->blocks[block].values.end;
             id++) {
            const Value *value = graph_value(graph, id);
            if (value->op.opcode == OP_ORDERED || value->op.opcode == OP_UNKNOWN)
                return false;
            if (value->op.opcode != OP_STORE)
                continue;
            Origin origin = graph->origins[value->arguments[ACCESS_ADDRESS]];
            Span place;
            if (origin.kind != ORIGIN_FRESH &&
                (origin.kind != ORIGIN_STACK ||
                 !is_copy_within(inlined, frame_owner(graph, block, origin, origin.low, &place),
                                 target)))
                return false;
        }
        IndexRange accesses = graph->blocks[block].slot_accesses;
        for (int i = accesses.begin; i < accesses.end; i++) {
            const SlotAccess *access = &g_array_index(graph->slot_accesses, SlotAccess, i);
            if (access->is_write &&
                !is_copy_within(inlined, graph_slot(graph, access->slot)->context, target))
                return false;
        }
    }
    return true;
}

static bool find_object(const Graph *graph, const AccessSite *site, int64_t offset, Span *object)
{
    if (site->origin.kind == ORIGIN_STACK) {
        Span place;
        const StackObject *found =
            frame_owner(graph, site->point.block, site->origin, offset, &place) == 0
                ? graph_stack_object(graph, &place)
                : NULL;
        if (found)
            *object = (Span){place.owner, place.anchor, found->span.begin - place.begin + offset,
                             found->span.end - place.begin + offset};
        return found;
    }
    Binary *binary = graph_origin_binary(graph, site->origin);
    const Symbol *found = binary_object_at(binary, offset);
    if (found)
        *object =
            (Span){binary, 0, (int64_t)found->address, (int64_t)(found->address + found->size)};
    return found;
}

/* A compiler folds a subscript's offset into the base, which then points just before the array.
 * So a base near the end of one object may mean the next. */
static void identify_object(Instance *instance, AccessSite *site)
{
    enum { LARGEST_GAP = 64 };
    const Graph *graph = instance->graph;
    if (site->origin.kind != ORIGIN_STACK && site->origin.kind != ORIGIN_GLOBAL)
        return;
    int64_t low = site->origin.low, high = site->origin.high, largest_factor = 0;
    for (int i = 0; i < site->address.count; i++) {
        Atom atom = site->address.atoms[i];
        bool may_be_pointer = atom > 0 && site->address.factors[i] == 1 &&
                              graph->origins[atom].kind == ORIGIN_POINTER;
        if (may_be_pointer && site->origin.root == NO_VALUE)
            return; /* the constant is an offset that only looks like a fixed address */
        if (atom != site->origin.root)
            largest_factor = MAX(largest_factor, site->address.factors[i]);
    }
    Span first, last;
    bool is_inside = find_object(graph, site, low, &first);
    /* With a subscript that may be far from 0, a base in the middle of an object says nothing. */
    int64_t margin = LARGEST_GAP + 2 * largest_factor;
    if (is_inside && site->is_unbounded && site->origin.kind == ORIGIN_GLOBAL &&
        low - first.begin > margin && first.end - low > margin)
        return;
    if (is_inside && largest_factor && low - first.begin > (first.end - first.begin) / 2)
        high = MAX(high, first.end);
    if (is_inside && high == low) {
        site->object = first;
        return;
    }
    for (int64_t beyond = 0; beyond <= LARGEST_GAP; beyond += 4) {
        if (find_object(graph, site, high + beyond, &last)) {
            site->object = last;
            site->object.begin = is_inside ? MIN(first.begin, last.begin) : last.begin;
            return;
        }
    }
    if (is_inside)
        site->object = first;
}

static void keep_inside_object(Instance *instance, AccessSite *site)
{
    uint64_t base = 0;
    if (!site->object.owner || interval_is_bounded(site->bytes) ||
        (site->origin.root &&
         !(instance->binding && binding_value(instance->binding, site->origin.root, &base))))
        return;
    site->bytes =
        (Interval){(int64_t)base + site->object.begin, (int64_t)base + site->object.end - 1};
}

static bool is_constant_data(const Instance *instance, const AccessSite *site)
{
    if (site->is_write)
        return false;
    if (instance->binding && interval_is_bounded(site->bytes)) {
        const LoadedImage *image =
            memory_image_at(binding_memory(instance->binding), site->bytes.low);
        return image && binary_is_read_only(image->binary, site->bytes.low - image->bias) &&
               binary_is_read_only(image->binary, site->bytes.high - image->bias);
    }
    if (site->origin.kind != ORIGIN_GLOBAL ||
        (site->origin.root == NO_VALUE && site->address.count))
        return false;
    Binary *binary = graph_origin_binary(instance->graph, site->origin);
    return binary_is_read_only(binary, site->origin.low) &&
           binary_is_read_only(binary, site->origin.high);
}

static AccessSite site_of_access(Instance *instance, ValueId id)
{
    const Value *access = graph_value(instance->graph, id);
    ValueId address = access->arguments[ACCESS_ADDRESS], extent = access->arguments[ACCESS_EXTENT];
    AccessSite site = {
        .value = id,
        .point = {access->block, access->instruction},
        .is_write = access->op.opcode == OP_STORE,
        .address = instance_resolve(instance, instance_form(instance, address, access->block)),
        .size = access->op.size ? access->op.size : UNBOUNDED,
        .is_partial = extent || !access->op.size,
        .origin = instance->graph->origins[address],
        .found.partner = NO_SITE,
    };
    if (!access->op.size && extent) {
        Linear length = instance_resolve(instance, instance_form(instance, extent, access->block));
        site.size = MAX(instance_range(instance, &length).high, 0);
        site.is_partial = length.count > 0;
    }
    return site;
}

static AccessSite site_of_slot(Instance *instance, const SlotAccess *access)
{
    const PromotedSlot *slot = graph_slot(instance->graph, access->slot);
    AccessSite site = {
        .slot = access->slot,
        .point = {access->block, access->instruction},
        .is_write = access->is_write,
        .address =
            slot->base ? instance_form(instance, slot->base, access->block) : linear_constant(0),
        .size = slot->span.end - slot->span.begin,
        .origin = {slot->context == NO_CONTEXT ? ORIGIN_GLOBAL : ORIGIN_STACK, slot->base,
                   slot->offset, slot->offset},
        .object = {slot->span.owner, slot->span.anchor, slot->offset,
                   slot->offset + slot->span.end - slot->span.begin},
        .found.partner = NO_SITE,
    };
    site.address.constant += slot->offset;
    return site;
}

static void add_slots(Instance *instance, int block, GArray *sites, GHashTable *listed)
{
    const Graph *graph = instance->graph;
    for (int i = graph->blocks[block].slot_accesses.begin;
         i < graph->blocks[block].slot_accesses.end; i++) {
        const SlotAccess *access = &g_array_index(graph->slot_accesses, SlotAccess, i);
        const PromotedSlot *slot = graph_slot(graph, access->slot);
        if (slot->context > 0 || range_contains(instance->values, slot->base) ||
            !g_hash_table_add(listed, GINT_TO_POINTER(2 * access->slot + access->is_write)))
            continue;
        AccessSite site = site_of_slot(instance, access);
        site_describe_address(instance, &site);
        g_array_append_val(sites, site);
    }
}

static void widen_for_recursion(Instance *instance, int call_block, GArray *sites)
{
    int target = instance->inlined->blocks[call_block].recursion_target;
    for (int i = 0; i < (int)sites->len; i++) {
        AccessSite *site = site_at(sites, i);
        int context = instance->inlined->blocks[site->point.block].context;
        if (target == 0 || !site->value || !is_copy_within(instance->inlined, context, target))
            continue;
        site->is_recursive = site->is_unbounded = true;
        site->is_affine = false;
        site->bytes = INTERVAL_ALL;
        keep_inside_object(instance, site);
    }
    if (target == 0) {
        AccessSite anything = {.slot = -1,
                               .point = {call_block, 0},
                               .is_recursive = true,
                               .is_unbounded = true,
                               .size = UNBOUNDED,
                               .bytes = INTERVAL_ALL,
                               .origin = {.kind = ORIGIN_MIXED},
                               .found.partner = NO_SITE};
        g_array_append_val(sites, anything);
    }
}

GArray *sites_collect(Instance *instance, const LoopStatement *statement)
{
    const Graph *graph = instance->graph;
    const Loop *extent = &instance->forest->loops[instance->loop];
    GArray *sites = g_array_new(false, false, sizeof(AccessSite));
    g_autoptr(GHashTable) listed_slots = g_hash_table_new(NULL, NULL);
    for (int i = extent->begin; i < extent->end; i++) {
        int block = instance->forest->order[i];
        if (!instance_block_is_live(instance, block))
            continue;
        add_slots(instance, block, sites, listed_slots);
        for (ValueId id = graph->blocks[block].values.begin; id < graph->blocks[block].values.end;
             id++) {
            if (!value_is_access(graph_value(graph, id)) || !graph_value(graph, id)->is_live)
                continue;
            AccessSite site = site_of_access(instance, id);
            site.is_local = lifetime_is_one_iteration(instance, statement, &site);
            site_describe_address(instance, &site);
            identify_object(instance, &site);
            keep_inside_object(instance, &site);
            if (site.size > 0 && !is_constant_data(instance, &site))
                g_array_append_val(sites, site);
        }
    }
    for (int i = extent->begin; i < extent->end; i++) {
        const InlinedBlock *block = &instance->inlined->blocks[instance->forest->order[i]];
        if (block->ending == ENDS_IN_CALL && block->call_kind == CALL_RECURSIVE &&
            instance_block_is_live(instance, instance->forest->order[i]))
            widen_for_recursion(instance, instance->forest->order[i], sites);
    }
    return sites;
}
