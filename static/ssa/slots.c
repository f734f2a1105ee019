/* Promotes memory at a fixed place in a frame, or in a small global, to an SSA variable. Slots may
 * overlap, since compilers reuse one at several widths and copy structures whole, so a store
 * updates every promoted slot that it touches.
 *
 * Promotion is optimistic: a pointer may still reach a slot. demotion.c and the dependence tests
 * check for that. */
#include "static/ir/abi.h"
#include "static/ssa/builder.h"

enum {
    LARGEST_GLOBAL = 64, /* a larger object is an array, or is used like one */
    LARGEST_SLOT = 64,
    MAX_SLOTS_PER_FRAME = 2048,
    NO_SLOT = -1,
};

static GArray *frame_of(const Builder *builder, int context)
{
    return g_ptr_array_index(builder->frames,
                             context == NO_CONTEXT ? builder->inlined->context_count : context);
}

static PromotedSlot *slot_at(const Builder *builder, int slot)
{
    return &g_array_index(builder->graph->slots, PromotedSlot, slot);
}

static bool any_overlaps(const GArray *spans, const Span *span)
{
    for (guint i = 0; i < spans->len; i++)
        if (spans_overlap(&g_array_index(spans, Span, i), span))
            return true;
    return false;
}

/* The binary whose data an address's base refers to, or NULL. */
static Binary *binary_at(const Builder *builder, ValueId base)
{
    const Value *value = builder_value(builder, base);
    Binary *binary = inlined_binary(builder->inlined, builder->block);
    if (value->op.opcode == OP_IMAGE)
        return value->image;
    return base == NO_VALUE && binary_is_fixed_address(binary) ? binary : NULL;
}

static bool locate(const Builder *builder, ValueId address, int size, PromotedSlot *place)
{
    const Graph *graph = builder->graph;
    *place = (PromotedSlot){0};
    place->base = graph_split_offset(graph, address, &place->offset);
    place->context = graph_stack_place(graph, builder->inlined->blocks[builder->block].context,
                                       place->base, place->offset, &place->span);
    if (place->context == NO_CONTEXT) {
        Binary *binary = binary_at(builder, place->base);
        const Symbol *object = binary ? binary_object_at(binary, place->offset) : NULL;
        if (!object || object->size > LARGEST_GLOBAL)
            return false;
        place->span = (Span){.owner = binary, .begin = place->offset};
    }
    place->span.end = place->span.begin + size;
    return true;
}

/* A global that the function never writes is left as a load, which is the same in every iteration.
 */
static int find_slot(Builder *builder, ValueId address, int size, bool is_write)
{
    PromotedSlot place;
    if (size == 0 || size > LARGEST_SLOT || !locate(builder, address, size, &place))
        return NO_SLOT;
    GArray *frame = frame_of(builder, place.context);
    int found = NO_SLOT;
    bool overlaps = false;
    for (guint i = 0; i < frame->len && found == NO_SLOT; i++) {
        const Span *span = &slot_at(builder, g_array_index(frame, int, i))->span;
        if (!spans_overlap(span, &place.span))
            continue;
        overlaps = true;
        if (span->begin == place.span.begin && span->end == place.span.end)
            found = g_array_index(frame, int, i);
    }
    place.saves_register = found != NO_SLOT && slot_at(builder, found)->saves_register;
    bool is_global = place.context == NO_CONTEXT;
    if ((!place.saves_register && any_overlaps(builder->demoted, &place.span)) ||
        (is_global && !is_write && !overlaps))
        return NO_SLOT;
    place.escapes =
        is_global || (!place.saves_register && any_overlaps(builder->escapes, &place.span));
    if (found == NO_SLOT) {
        if (frame->len == MAX_SLOTS_PER_FRAME) {
            builder->graph->problem = "its stack frame has too many slots to follow";
            return NO_SLOT;
        }
        found = (int)builder->graph->slots->len;
        g_array_append_val(builder->graph->slots, place);
        g_array_append_val(frame, found);
        builder->needs_another_pass |= overlaps || is_global;
    }
    *slot_at(builder, found) = place;
    SlotAccess access = {found, builder->block, builder->instruction, is_write};
    g_array_append_val(builder->graph->slot_accesses, access);
    return found;
}

/* std::max returns the address of one argument or the other, where it is not inlined. */
static ValueId load_through_choice(Builder *builder, Operation op, ValueId address)
{
    Value choice = *builder_value(builder, address);
    PromotedSlot place;
    if (choice.op.opcode != OP_PHI || choice.list.count != 2 ||
        graph_phi_loop(builder->graph, address) != NO_LOOP)
        return NO_VALUE;
    ValueId loaded[2], addresses[2];
    bool has_slot = false;
    for (int i = 0; i < 2; i++) {
        addresses[i] = phi_argument(builder->graph, address, i);
        has_slot |= locate(builder, addresses[i], op.size, &place);
    }
    if (!has_slot)
        return NO_VALUE;
    const FlowGraph *from = &builder->inlined->predecessors;
    const LoopForest *forest = builder->inlined->forest;
    for (int i = 0; i < 2; i++) {
        /* An address that only its own path computes cannot be loaded from here. */
        loaded[i] =
            node_dominates(forest, builder_value(builder, addresses[i])->block, builder->block)
                ? builder_load(builder, op, addresses[i], NO_VALUE)
                : load_through_choice(builder, op, addresses[i]);
        if (!loaded[i] || !node_dominates(forest, builder_value(builder, loaded[i])->block,
                                          from->targets[from->first[choice.block] + i]))
            return NO_VALUE;
    }
    choice.op = scalar_operation(OP_PHI, op.size);
    choice.variable = LOCATION_FLAGS; /* no variable holds it */
    return builder_append_listed(builder, choice, loaded, 2);
}

ValueId builder_load(Builder *builder, Operation op, ValueId address, ValueId extent)
{
    int slot = find_slot(builder, address, op.size, false);
    if (slot != NO_SLOT)
        return builder_read(builder, LOCATION_COUNT + slot);
    ValueId chosen = extent || !op.size ? NO_VALUE : load_through_choice(builder, op, address);
    if (chosen)
        return chosen;
    if (op.size <= 8)
        op.lane = op.size;
    Value load = builder_place(builder, op, address, NO_VALUE, extent);
    load.constant = builder->memory_version;
    /* A constant is one value, however often the compiler loads it again. */
    int64_t offset;
    ValueId base = graph_split_offset(builder->graph, address, &offset);
    Binary *binary = binary_at(builder, base);
    if (binary && op.size && !extent && binary_is_read_only(binary, offset))
        load = (Value){.op = op, .instruction = -1, .arguments = {address}};
    /* The stack protector's canary never changes, and only decides whether to abort. */
    const Value *root = builder_value(builder, base);
    if (root->op.opcode == OP_INPUT && root->variable == LOCATION_THREAD_POINTER &&
        offset == abi.stack_guard_offset)
        load = (Value){
            .op = scalar_operation(OP_OTHER, op.size), .instruction = -1, .arguments = {base}};
    return builder_share(builder, load);
}

static ValueId joined(Builder *builder, ValueId low, int low_size, ValueId high, int size)
{
    Operation op = {.opcode = OP_CONCAT, .size = size, .lane = low_size};
    return builder_operate(builder, op, low, high, NO_VALUE);
}

static void write_overlap(Builder *builder, int slot, const Span *written, ValueId value)
{
    Span span = slot_at(builder, slot)->span;
    int variable = LOCATION_COUNT + slot, size = (int)(span.end - span.begin);
    int before = (int)MAX(written->begin - span.begin, 0);
    int after = (int)MAX(span.end - written->end, 0);
    ValueId result = builder_extract(builder, value, (int)(span.begin + before - written->begin),
                                     size - before - after);
    if (before) {
        ValueId kept = builder_extract(builder, builder_read(builder, variable), 0, before);
        result = joined(builder, kept, before, result, size - after);
    }
    if (after) {
        ValueId kept =
            builder_extract(builder, builder_read(builder, variable), size - after, after);
        result = joined(builder, result, size - after, kept, size);
    }
    builder_write(builder, variable, result);
}

void builder_store(Builder *builder, Operation op, ValueId address, ValueId value, ValueId extent)
{
    /* Coverage counters are not the program's. Without their stores, all that feeds them is dead.
     */
    int64_t offset;
    Binary *binary = binary_at(builder, graph_split_offset(builder->graph, address, &offset));
    if (binary && binary_is_coverage_counter(binary, offset))
        return;
    int slot = find_slot(builder, address, op.size, true);
    if (slot == NO_SLOT) {
        if (op.size && op.size <= 8)
            value = builder_extract(builder, value, 0, op.size);
        builder_append(builder, builder_place(builder, op, address, value, extent));
        builder->memory_version = builder->graph->values->len;
        return;
    }
    if (extent) {
        op.opcode = OP_SELECT;
        value = builder_operate(builder, op, extent, value,
                                builder_read(builder, LOCATION_COUNT + slot));
    }
    PromotedSlot written = *slot_at(builder, slot);
    const GArray *frame = frame_of(builder, written.context);
    for (guint i = 0; i < frame->len; i++) {
        int other = g_array_index(frame, int, i);
        if (spans_overlap(&slot_at(builder, other)->span, &written.span))
            write_overlap(builder, other, &written.span, value);
    }
}

void builder_note_saved_register(Builder *builder, ValueId address)
{
    const GArray *accesses = builder->graph->slot_accesses;
    int64_t offset;
    ValueId base = graph_split_offset(builder->graph, address, &offset);
    if (accesses->len == 0)
        return;
    PromotedSlot *slot =
        slot_at(builder, g_array_index(accesses, SlotAccess, accesses->len - 1).slot);
    if (slot->base == base && slot->offset == offset && slot->context != NO_CONTEXT)
        slot->saves_register = true;
}

static void list_frame(Builder *builder, int context, GArray *values)
{
    const GArray *frame = frame_of(builder, context);
    for (guint i = 0; i < frame->len; i++) {
        int slot = g_array_index(frame, int, i);
        if (slot_at(builder, slot)->escapes &&
            !any_overlaps(builder->demoted, &slot_at(builder, slot)->span)) {
            ValueId value = builder_read(builder, LOCATION_COUNT + slot);
            g_array_append_val(values, value);
        }
    }
}

void builder_list_shared_slots(Builder *builder, GArray *values)
{
    const InlinedBlock *block = &builder->inlined->blocks[builder->block];
    list_frame(builder, NO_CONTEXT, values);
    if (block->ending == ENDS_IN_RETURN)
        return;
    for (int context = block->context; context != NO_CONTEXT;
         context = builder->inlined->contexts[context].parent)
        list_frame(builder, context, values);
}
