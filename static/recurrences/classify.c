/* Classifies each header phi as harmless, an induction variable, a reduction, a last value or a
 * true flow dependence. Then it finds the reductions into memory.
 *
 * Needs the loop's Dataflow, and its sites with `may_be_written` set. What no rule explains is a
 * flow dependence. */
#include "static/recurrences/classify.h"

#include "static/accesses/lifetime.h"
#include "static/recurrences/finder.h"
#include "static/recurrences/total_in_memory.h"

static void mark_free(Finder *finder, const Closure *closure)
{
    for (guint i = 0; i < closure->members->len; i++)
        dataflow_mark(finder->dataflow, g_array_index(closure->members, ValueId, i), USE_FREE);
}

/* A vector of counters, or one under 32 bits, which instance_induction() does not follow. */
static bool is_wrapping_induction(Finder *finder, ValueId phi, int loop)
{
    ValueId id = graph_strip_copies(finder->graph, phi_argument(finder->graph, phi, PHI_NEXT));
    while (id != phi) {
        const Value *step = graph_value(finder->graph, id);
        if ((step->op.opcode != OP_ADD && step->op.opcode != OP_SUB) ||
            (!value_is_vector(step) && step->op.size >= 4))
            return false;
        int moving = step->op.opcode == OP_ADD && is_invariant(finder, step->arguments[0], loop);
        if (!is_invariant(finder, step->arguments[!moving], loop))
            return false;
        id = graph_strip_copies(finder->graph, step->arguments[moving]);
    }
    return true;
}

static void note_running_stores(Finder *finder, const Closure *closure, ReductionKind kind)
{
    for (guint i = 0; closure->loop == finder->instance->loop && i < closure->stores->len; i++) {
        AccessSite *site = site_of(finder, g_array_index(closure->stores, ValueId, i));
        if (site) {
            site->found.running_total = kind;
        }
    }
}

static void mark_reducing(const Finder *finder, const GArray *accesses, ReductionKind kind)
{
    for (guint i = 0; i < accesses->len; i++) {
        AccessSite *site = site_of(finder, g_array_index(accesses, ValueId, i));
        if (site)
            site->found.reduction = kind;
    }
}

static ValueId computing_value(const Finder *finder, const Closure *closure, ValueId fallback)
{
    for (guint i = 1; i < closure->members->len; i++)
        if (graph_value(finder->graph, g_array_index(closure->members, ValueId, i))->op.opcode !=
            OP_PHI)
            return g_array_index(closure->members, ValueId, i);
    return fallback;
}

static ValueId last_writer(const Finder *finder, ValueId id)
{
    for (int i = 0; i < 8 && graph_value(finder->graph, id)->op.opcode == OP_PHI; i++) {
        ValueId latest = NO_VALUE;
        for (int j = 0; j < graph_value(finder->graph, id)->list.count; j++)
            latest = MAX(latest, phi_argument(finder->graph, id, j));
        id = latest;
    }
    return id;
}

static bool is_reduction(Finder *finder, Closure *closure, Recurrence *recurrence)
{
    ReductionKind kind =
        closure_has(closure, phi_argument(finder->graph, closure->source, PHI_NEXT))
            ? reduction_of(closure)
            : REDUCTION_NONE;
    if (kind == REDUCTION_NONE || (closure->flag && may_be_source_variable(finder, closure->flag)))
        return false;
    if (closure->loop == finder->instance->loop && shows_partial_total(finder, closure, kind))
        return false;
    mark_free(finder, closure);
    note_running_stores(finder, closure, kind);
    recurrence->kind = RECURRENCE_REDUCTION;
    recurrence->reduction = kind;
    recurrence->writer = recurrence->reader = last_writer(finder, closure->update);
    return true;
}

/* Only for a register that no source variable names: one that the source stores and loads again may
 * be a checkpoint rather than a total. */
static bool is_total_in_memory(Finder *finder, Recurrence *recurrence)
{
    g_auto(Closure) closure;
    if (!closure_init(&closure, finder->dataflow, recurrence->loop, recurrence->phi) ||
        !closure_adopt_reloads(&closure) || closure.reloads->len == 0 ||
        may_be_source_variable(finder, recurrence->phi) ||
        !is_reduction(finder, &closure, recurrence))
        return false;
    if (recurrence->loop == finder->instance->loop) {
        mark_reducing(finder, closure.stores, recurrence->reduction);
        mark_reducing(finder, closure.reloads, recurrence->reduction);
    }
    return true;
}

/* A partial store keeps the rest of a slot, so the slot looks carried even where its variable's
 * life ends with each iteration. */
static bool is_dead_between_iterations(const Finder *finder, ValueId phi)
{
    int slot = graph_value(finder->graph, phi)->variable - LOCATION_COUNT;
    if (slot < 0)
        return false;
    const PromotedSlot *promoted = graph_slot(finder->graph, slot);
    const StackObject *object =
        promoted->context == 0
            ? lifetime_inner_object(finder->instance, finder->statement, &promoted->span)
            : NULL;
    return promoted->context > 0 ||
           (object && object->variable.kind >= VARIABLE_ARRAY && !object->variable.is_piece);
}

/* Whether the loop's own code reads a value before any call may have replaced it. */
static bool is_read_unclobbered(const Finder *finder, const Closure *closure, ValueId id,
                                GHashTable *seen)
{
    const FlowGraph *users = &finder->graph->users;
    bool is_read = finder->dataflow->decides[id - finder->instance->values.begin];
    for (int edge = users->first[id]; !is_read && edge < users->first[id + 1]; edge++) {
        ValueId user = users->targets[edge];
        if (closure_has(closure, user) && graph_surely_reads(finder->graph, user, id) &&
            g_hash_table_add(seen, GINT_TO_POINTER(user)))
            is_read = graph_value(finder->graph, user)->op.opcode != OP_PHI ||
                      is_read_unclobbered(finder, closure, user, seen);
    }
    return is_read;
}

/* Whether the value is carried only if an unresolved call reads it or leaves it alone. That call is
 * reported as unresolved, so the phi is no dependence of its own. */
static bool is_up_to_calls(const Finder *finder, const Closure *closure)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) clobbered =
        graph_handed_on(finder->graph, closure->loop, closure->source, NO_VALUE);
    if (clobbered)
        return clobbered->len > 0;
    for (guint i = 0; i < closure->members->len; i++)
        if (value_is_clobbered(
                graph_value(finder->graph, g_array_index(closure->members, ValueId, i))))
            return !is_read_unclobbered(finder, closure, closure->source, seen);
    return false;
}

/* A masked load keeps the other lanes of its register, and nothing looks at them. */
static bool only_pads_loads(const Graph *graph, ValueId id, int depth)
{
    for (int edge = graph->users.first[id]; edge < graph->users.first[id + 1]; edge++) {
        ValueId user = graph->users.targets[edge];
        const Value *value = graph_value(graph, user);
        const Value *chosen = graph_value(graph, value->is_listed ? id : value->arguments[1]);
        bool pads = value->op.opcode == OP_SELECT && value->arguments[2] == id &&
                    chosen->op.opcode == OP_LOAD && chosen->arguments[ACCESS_EXTENT];
        if (!pads &&
            (value->op.opcode != OP_PHI || (depth > 0 && !only_pads_loads(graph, user, depth - 1))))
            return false;
    }
    return true;
}

static Recurrence classify(Finder *finder, ValueId phi, int loop)
{
    ValueId next = phi_argument(finder->graph, phi, PHI_NEXT);
    Recurrence recurrence = {.phi = phi, .loop = loop, .kind = RECURRENCE_INDUCTION};
    if (loop == finder->instance->loop && is_dead_between_iterations(finder, phi))
        return (Recurrence){.phi = phi, .loop = loop, .kind = RECURRENCE_HARMLESS};
    const Induction *induction = instance_induction(finder->instance, phi);
    bool is_induction = induction->is_induction || is_wrapping_induction(finder, phi, loop);
    if (induction->is_induction && !induction->step.count && !induction->step.constant) {
        recurrence.kind = RECURRENCE_HARMLESS;
        return recurrence;
    }
    /* A counter that is read only after the loop is a sum reduction in the source. */
    if (is_induction &&
        (loop != finder->instance->loop || !(dataflow_has(finder->dataflow, phi, USE_AFTER_LOOP) ||
                                             dataflow_has(finder->dataflow, next, USE_AFTER_LOOP))))
        return recurrence;
    g_auto(Closure) closure;
    bool is_whole = closure_init(&closure, finder->dataflow, loop, phi);
    if (is_whole && (!is_induction || may_be_source_variable(finder, phi)) &&
        is_reduction(finder, &closure, &recurrence))
        return recurrence;
    if (is_induction || is_total_in_memory(finder, &recurrence))
        return recurrence;
    recurrence.kind = is_whole ? kind_of_setting(finder, &closure, &recurrence) : RECURRENCE_FLOW;
    if (recurrence.kind == RECURRENCE_FLOW &&
        (is_up_to_calls(finder, &closure) || is_compilers_own(finder, phi, loop) ||
         only_crosses_header(finder, phi) ||
         (graph_value(finder->graph, phi)->variable >= LOCATION_VECTOR &&
          graph_value(finder->graph, phi)->variable < LOCATION_MASK &&
          only_pads_loads(finder->graph, phi, 3))))
        recurrence.kind = RECURRENCE_HARMLESS;
    recurrence.writer = last_writer(finder, next);
    recurrence.reader = computing_value(finder, &closure, recurrence.writer);
    return recurrence;
}

static void find_memory_reduction(Finder *finder, AccessSite *load)
{
    g_auto(Closure) closure;
    if (!closure_init(&closure, finder->dataflow, finder->instance->loop, load->value))
        return;
    ReductionKind kind = reduction_of(&closure);
    if (kind == REDUCTION_NONE || closure.stores->len == 0 || closure.flag)
        return;
    load->found.reduction = kind;
    mark_reducing(finder, closure.stores, kind);
}

/* Cancels a reduction into memory that another access reads or overwrites during the loop, and then
 * those that this in turn exposes. */
static void cancel_observed_reductions(const Finder *finder)
{
    const GArray *sites = finder->sites;
    for (bool has_cancelled = true; has_cancelled;) {
        has_cancelled = false;
        for (int i = 0; i < (int)sites->len; i++) {
            AccessSite *total = site_at(sites, i);
            for (int j = 0; total->found.reduction != REDUCTION_NONE && j < (int)sites->len; j++) {
                const AccessSite *other = site_at(sites, j);
                bool is_observed =
                    total->is_write
                        ? other->found.may_be_written
                        : other->is_write && linear_equal(&other->address, &total->address);
                if (is_observed && other->found.reduction == REDUCTION_NONE &&
                    sites_share_object(finder->graph, total, other)) {
                    total->found.reduction = REDUCTION_NONE;
                    has_cancelled = true;
                }
            }
        }
    }
}

/* Where a compiler sums a global in an unnamed register and mirrors it in the global's slot, the
 * reduction is reported under the global. */
static void adopt_register_total(const Finder *finder, GArray *recurrences, Recurrence *global)
{
    for (guint i = 0; i < recurrences->len; i++) {
        Recurrence *total = &g_array_index(recurrences, Recurrence, i);
        if (total->kind == RECURRENCE_REDUCTION && total->loop == global->loop &&
            graph_value(finder->graph, global->phi)->variable >= LOCATION_COUNT &&
            !may_be_source_variable(finder, total->phi) &&
            phis_move_together(finder->graph, global->phi, total->phi)) {
            total->phi = global->phi;
            global->kind = RECURRENCE_HARMLESS;
            return;
        }
    }
}

GArray *recurrences_find(Dataflow *dataflow, GArray *sites, const LoopStatement *statement)
{
    Instance *instance = dataflow->instance;
    Finder finder = {dataflow, instance, instance->graph, sites, statement};
    GArray *recurrences = g_array_new(false, false, sizeof(Recurrence));
    for (ValueId id = instance->values.begin; id < instance->values.end; id++) {
        int loop = graph_phi_loop(instance->graph, id);
        if (loop == NO_LOOP || !dataflow_has(dataflow, id, USE_NEEDED))
            continue;
        Recurrence recurrence = classify(&finder, id, loop);
        if (recurrence.kind != RECURRENCE_FLOW)
            dataflow_mark(dataflow, id, USE_FREE);
        g_array_append_val(recurrences, recurrence);
    }
    /* The condition under which a variable is set may since have been recognised as a reduction's
     * comparison, so these are classified again. */
    for (guint i = 0; i < recurrences->len; i++) {
        Recurrence *found = &g_array_index(recurrences, Recurrence, i);
        if (found->kind == RECURRENCE_LAST_VALUE || found->reduction == REDUCTION_OR)
            *found = classify(&finder, found->phi, found->loop);
        if (found->kind == RECURRENCE_LAST_VALUE)
            adopt_register_total(&finder, recurrences, found);
    }
    for (int i = 0; i < (int)sites->len; i++) {
        AccessSite *site = site_at(sites, i);
        if (site->value && site->found.may_be_written && !site->is_local && !site->is_recursive &&
            dataflow_has(dataflow, site->value, USE_NEEDED))
            find_memory_reduction(&finder, site);
    }
    cancel_observed_reductions(&finder);
    return recurrences;
}
