/* A compiler both hides the program's dependences in registers and makes up carried values of its
 * own. The machine code of the two can be the same, so a value counts as the compiler's only where
 * the debug information shows that no source variable holds it. */
#include "static/recurrence.h"

#include "static/carried_name.h"
#include "static/lifetime.h"
#include "static/total_in_memory.h"

#include <math.h>

typedef struct {
    Dataflow *dataflow;
    Instance *instance;
    const Graph *graph;
    GArray *sites;
    const LoopStatement *statement;
} Finder;

static bool may_be_source_variable(const Finder *finder, ValueId phi)
{
    return graph_phi_loop(finder->graph, phi) == finder->instance->loop &&
           (!finder->statement->line || carried_name(finder->graph, phi, finder->statement));
}

static void mark_free(Finder *finder, const Closure *closure)
{
    for (guint i = 0; i < closure->members->len; i++)
        dataflow_mark(finder->dataflow, g_array_index(closure->members, ValueId, i), USE_FREE);
}

static AccessSite *site_of(const Finder *finder, ValueId access)
{
    for (int i = 0; i < (int)finder->sites->len; i++)
        if (site_at(finder->sites, i)->value == access)
            return site_at(finder->sites, i);
    return NULL;
}

static bool is_invariant(Finder *finder, ValueId id, int loop)
{
    return !range_contains(graph_loop_values(finder->graph, loop), id) ||
           !instance_atom_varies(finder->instance, id, loop);
}

/* A vector of counters, which instance_induction() does not follow. */
static bool is_vector_induction(Finder *finder, ValueId phi, int loop)
{
    ValueId id = graph_strip_copies(finder->graph, phi_argument(finder->graph, phi, PHI_NEXT));
    while (id != phi) {
        const Value *step = graph_value(finder->graph, id);
        if ((step->op.opcode != OP_ADD && step->op.opcode != OP_SUB) || !value_is_vector(step))
            return false;
        int moving = step->op.opcode == OP_ADD && is_invariant(finder, step->arguments[0], loop);
        if (!is_invariant(finder, step->arguments[!moving], loop))
            return false;
        id = graph_strip_copies(finder->graph, step->arguments[moving]);
    }
    return true;
}

/* Whether a value is computed from induction variables and invariants. */
static bool is_from_counters(Finder *finder, ValueId id, int loop, int depth)
{
    const Value *value = graph_value(finder->graph, id);
    if (id == NO_VALUE || is_invariant(finder, id, loop))
        return true;
    if (graph_phi_loop(finder->graph, id) == loop)
        return instance_induction(finder->instance, id)->is_induction;
    int count;
    const ValueId *arguments = value_arguments(finder->graph, value, &count);
    if (depth == 0 || !instance_is_function(finder->instance, id) || value->op.opcode == OP_LOAD ||
        count == 0 || !arguments[0])
        return false;
    for (int i = 0; i < count; i++)
        if (!is_from_counters(finder, arguments[i], loop, depth - 1))
            return false;
    return true;
}

/* Strength reduction turns i * i into a sum of a growing step. */
static bool is_polynomial(Finder *finder, ValueId phi, int loop)
{
    Linear step = instance_form(finder->instance, phi_argument(finder->graph, phi, PHI_NEXT),
                                graph_value(finder->graph, phi)->block);
    if (linear_take(&step, phi) != 1)
        return false;
    for (int i = 0; i < step.count; i++)
        if (!is_invariant(finder, step.atoms[i], loop) &&
            (graph_phi_loop(finder->graph, step.atoms[i]) != loop ||
             !instance_induction(finder->instance, step.atoms[i])->is_induction))
            return false;
    return true;
}

static bool is_same_array(const Graph *graph, const Value *left, const Value *right)
{
    enum { NEARBY = 1 << 16 };
    Origin a = graph->origins[left->arguments[ACCESS_ADDRESS]],
           b = graph->origins[right->arguments[ACCESS_ADDRESS]];
    return a.kind == b.kind && a.root == b.root && llabs(a.low - b.low) < NEARBY;
}

/* Loaded from the array, or stored there just before, which spares the compiler the load. */
static bool comes_from_array(const Graph *graph, ValueId id, const Value *load)
{
    bool is_found = graph_value(graph, id)->op.opcode == OP_LOAD &&
                    is_same_array(graph, graph_value(graph, id), load);
    for (int edge = graph->users.first[id]; edge < graph->users.first[id + 1]; edge++) {
        const Value *user = graph_value(graph, graph->users.targets[edge]);
        is_found |= user->op.opcode == OP_STORE && user->arguments[ACCESS_VALUE] == id &&
                    is_same_array(graph, user, load);
    }
    return is_found;
}

/* Whether `next` is to one iteration what `first` is to the one before the first: the same
 * computation on loads from an array that the loop leaves alone. */
static bool repeats_start(Finder *finder, ValueId first, ValueId next, int loop, int depth)
{
    const Graph *graph = finder->graph;
    first = graph_strip_lane_moves(graph, first);
    next = graph_strip_lane_moves(graph, next);
    const Value *start = graph_value(graph, first), *step = graph_value(graph, next);
    if (first == next || depth == 0)
        return first == next;
    if (graph_phi_loop(graph, next) == loop)
        return repeats_start(finder, first, phi_argument(graph, next, PHI_NEXT), loop, depth - 1);
    if (step->op.opcode == OP_LOAD) {
        const AccessSite *site = site_of(finder, next);
        if (site && site->may_be_written)
            return false;
        return start->op.opcode == OP_PHI || comes_from_array(graph, first, step);
    }
    if (start->op.opcode != step->op.opcode || step->is_listed || !step->arguments[0])
        return false;
    for (int swapped = 0; swapped < 2; swapped++)
        if (repeats_start(finder, start->arguments[swapped], step->arguments[0], loop, depth - 1) &&
            repeats_start(finder, start->arguments[!swapped], step->arguments[1], loop,
                          depth - 1) &&
            repeats_start(finder, start->arguments[2], step->arguments[2], loop, depth - 1))
            return true;
    return false;
}

/* LLVM keeps (double)i as a second counter, which adds a whole number and so stays exact. */
static bool is_converted_counter(const Graph *graph, ValueId phi)
{
    const Value *next =
        graph_value(graph, graph_strip_copies(graph, phi_argument(graph, phi, PHI_NEXT)));
    if (next->op.opcode != OP_FLOAT_ADD || next->op.size != sizeof(double) ||
        next->arguments[0] != phi)
        return false;
    const Value *step = graph_value(graph, next->arguments[1]);
    Origin place = graph->origins[step->arguments[ACCESS_ADDRESS]];
    size_t available = 0;
    const uint8_t *bytes =
        step->op.opcode == OP_LOAD && step->block == 0
            ? binary_bytes(graph_origin_binary(graph, place), place.low, &available)
            : NULL;
    double amount;
    if (available < sizeof amount)
        return false;
    memcpy(&amount, bytes, sizeof amount);
    return amount == rint(amount);
}

/* A masked load keeps the lanes that it leaves out. Where nothing ever set those, nothing wants
 * them. */
static bool is_unset_vector(const Graph *graph, ValueId phi)
{
    ValueId first = phi_argument(graph, phi, PHI_INITIAL);
    bool is_merged = false;
    for (int edge = graph->users.first[phi]; edge < graph->users.first[phi + 1]; edge++) {
        const Value *user = graph_value(graph, graph->users.targets[edge]);
        bool merges =
            user->op.opcode == OP_SELECT && user->op.size > 16 && user->arguments[2] == phi;
        if (!merges && user->op.opcode != OP_PHI)
            return false;
        is_merged |= merges;
    }
    return is_merged &&
           (first == graph->undefined || graph_value(graph, first)->op.opcode == OP_INPUT);
}

static bool is_compilers_own(Finder *finder, ValueId phi, int loop)
{
    ValueId first = phi_argument(finder->graph, phi, PHI_INITIAL),
            next = phi_argument(finder->graph, phi, PHI_NEXT);
    if (is_unset_vector(finder->graph, phi))
        return true;
    if (is_polynomial(finder, phi, loop) || is_converted_counter(finder->graph, phi) ||
        is_from_counters(finder, next, loop, 8))
        return !may_be_source_variable(finder, phi);
    return repeats_start(finder, first, next, loop, 6) &&
           !(may_be_source_variable(finder, phi) &&
             carried_is_named_before(finder->graph, phi, finder->statement));
}

static bool is_after_test(const Finder *finder, ValueId id)
{
    int test = instance_trips(finder->instance, finder->instance->loop)->exit_block;
    int block = graph_value(finder->graph, id)->block;
    return range_contains(finder->instance->values, id) && block != test &&
           node_dominates(finder->instance->forest, test, block);
}

/* gcc may start a loop half-way through its body. The source's iterations then run from one exit
 * test to the next, and what only crosses the header stays within one of them. That holds if no
 * data, in a register or through memory, crosses the test. */
static bool only_crosses_header(const Finder *finder, ValueId phi)
{
    Instance *instance = finder->instance;
    const FlowGraph *users = &finder->graph->users;
    if (graph_phi_loop(finder->graph, phi) != instance->loop ||
        instance_trips(instance, instance->loop)->exit_block == NO_BLOCK ||
        !is_after_test(finder, phi_argument(finder->graph, phi, PHI_NEXT)))
        return false;
    for (ValueId id = instance->values.begin; id < instance->values.end; id++) {
        if (is_after_test(finder, id) || !dataflow_has(finder->dataflow, id, USE_FROM_DATA))
            continue;
        for (int edge = users->first[id]; edge < users->first[id + 1]; edge++)
            if (is_after_test(finder, users->targets[edge]) &&
                dataflow_has(finder->dataflow, users->targets[edge], USE_NEEDED))
                return false;
    }
    for (int i = 0; i < (int)finder->sites->len; i++) {
        const AccessSite *early = site_at(finder->sites, i);
        for (int j = 0;
             early->value && !is_after_test(finder, early->value) && j < (int)finder->sites->len;
             j++) {
            const AccessSite *late = site_at(finder->sites, j);
            if (is_after_test(finder, late->value) && (early->is_write || late->is_write) &&
                sites_share_object(finder->graph, early, late))
                return false;
        }
    }
    return true;
}

/* Calls are assumed to read every argument register, so only other readers count here. */
static bool is_surely_read_after(const Finder *finder, ValueId id, int depth)
{
    const FlowGraph *users = &finder->graph->users;
    for (int edge = users->first[id]; edge < users->first[id + 1]; edge++) {
        ValueId user = users->targets[edge];
        Opcode opcode = graph_value(finder->graph, user)->op.opcode;
        if (!range_contains(finder->instance->values, user) && opcode != OP_CALL &&
            (opcode != OP_PHI || (depth > 0 && is_surely_read_after(finder, user, depth - 1))))
            return true;
    }
    return false;
}

/* For a variable that the loop sets and never reads. RECURRENCE_FLOW if it is not one. */
static RecurrenceKind kind_of_setting(Finder *finder, const Closure *closure,
                                      Recurrence *recurrence)
{
    bool depends_on_data = false, is_read = false, is_flag = true;
    for (guint i = 0; i < closure->members->len; i++) {
        ValueId id = g_array_index(closure->members, ValueId, i);
        const Value *value = graph_value(finder->graph, id);
        bool selects = value->op.opcode == OP_SELECT && !closure_has(closure, value->arguments[0]);
        bool merges =
            value->op.opcode == OP_PHI && graph_phi_loop(finder->graph, id) != closure->loop;
        is_read |= is_surely_read_after(finder, id, 3);
        if (finder->dataflow->decides[id - finder->instance->values.begin] ||
            (i > 0 && !selects && !merges && value->op.opcode != OP_COPY &&
             value->op.opcode != OP_SIGN_EXTEND && value->op.opcode != OP_EXTRACT &&
             value->op.opcode != OP_CONCAT))
            return RECURRENCE_FLOW;
        int count;
        value_arguments(finder->graph, value, &count);
        for (int j = selects; (selects || merges) && j < count; j++) {
            ValueId arm = dataflow_argument(finder->dataflow, id, j);
            if (!arm || closure_has(closure, arm))
                continue;
            ValueId condition = selects ? value->arguments[0]
                                        : dataflow_merge_condition(finder->dataflow, value->block);
            depends_on_data |= dataflow_has(finder->dataflow, condition, USE_FROM_DATA) &&
                               !dataflow_has(finder->dataflow, condition, USE_FREE);
            is_flag &= is_invariant(finder, arm, closure->loop) &&
                       (!recurrence->writer || recurrence->writer == id);
            recurrence->writer = id;
        }
    }
    if (!depends_on_data || !(is_read || may_be_source_variable(finder, closure->source)))
        return RECURRENCE_HARMLESS;
    recurrence->reduction = is_flag ? REDUCTION_OR : REDUCTION_NONE;
    return is_flag ? RECURRENCE_REDUCTION : RECURRENCE_LAST_VALUE;
}

static void note_running_stores(Finder *finder, const Closure *closure, ReductionKind kind)
{
    for (guint i = 0; closure->loop == finder->instance->loop && i < closure->stores->len; i++) {
        AccessSite *site = site_of(finder, g_array_index(closure->stores, ValueId, i));
        if (site) {
            site->total = kind;
        }
    }
}

static void mark_reducing(const Finder *finder, const GArray *accesses, ReductionKind kind)
{
    for (guint i = 0; i < accesses->len; i++) {
        AccessSite *site = site_of(finder, g_array_index(accesses, ValueId, i));
        if (site)
            site->reduction = kind;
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
    mark_free(finder, closure);
    note_running_stores(finder, closure, kind);
    recurrence->kind = RECURRENCE_REDUCTION;
    recurrence->reduction = kind;
    recurrence->writer = recurrence->reader = last_writer(finder, closure->update);
    return true;
}

/* A source variable that is stored and loaded again may be a checkpoint, so it must have no name.
 */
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

/* A variable that is set in parts seems to keep the rest, even where its life has ended. */
static bool is_dead_between_iterations(const Finder *finder, ValueId phi)
{
    int cell = graph_value(finder->graph, phi)->variable - LOCATION_COUNT;
    if (cell < 0)
        return false;
    const Cell *slot = graph_cell(finder->graph, cell);
    const StackObject *object =
        slot->context == 0 ? lifetime_inner_object(finder->instance, finder->statement, &slot->span)
                           : NULL;
    return slot->context > 0 ||
           (object && object->variable.kind >= VARIABLE_ARRAY && !object->variable.is_piece);
}

static Recurrence classify(Finder *finder, ValueId phi, int loop)
{
    ValueId next = phi_argument(finder->graph, phi, PHI_NEXT);
    Recurrence recurrence = {.phi = phi, .loop = loop, .kind = RECURRENCE_INDUCTION};
    if (loop == finder->instance->loop && is_dead_between_iterations(finder, phi))
        return (Recurrence){.phi = phi, .loop = loop, .kind = RECURRENCE_HARMLESS};
    const Induction *induction = instance_induction(finder->instance, phi);
    bool is_induction = induction->is_induction || is_vector_induction(finder, phi, loop);
    if (induction->is_induction && !induction->step.count && !induction->step.constant) {
        recurrence.kind = RECURRENCE_HARMLESS;
        return recurrence;
    }
    /* A counter that nothing reads until the loop has ended is a sum to the programmer. */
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
        (is_compilers_own(finder, phi, loop) || only_crosses_header(finder, phi)))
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
    load->reduction = kind;
    mark_reducing(finder, closure.stores, kind);
}

/* A total that something else reads while it grows is no reduction, and neither are its fellows. */
static void cancel_observed_reductions(const Finder *finder)
{
    const GArray *sites = finder->sites;
    for (bool has_cancelled = true; has_cancelled;) {
        has_cancelled = false;
        for (int i = 0; i < (int)sites->len; i++) {
            AccessSite *total = site_at(sites, i);
            for (int j = 0; total->reduction != REDUCTION_NONE && j < (int)sites->len; j++) {
                const AccessSite *other = site_at(sites, j);
                bool is_observed =
                    total->is_write
                        ? other->may_be_written
                        : other->is_write && linear_equal(&other->address, &total->address);
                if (is_observed && other->reduction == REDUCTION_NONE &&
                    sites_share_object(finder->graph, total, other)) {
                    total->reduction = REDUCTION_NONE;
                    has_cancelled = true;
                }
            }
        }
    }
}

/* A global that only follows the nameless register in which it is added up is the real total. */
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
    /* What sets a variable may since have turned out to be the test of a reduction. */
    for (guint i = 0; i < recurrences->len; i++) {
        Recurrence *found = &g_array_index(recurrences, Recurrence, i);
        if (found->kind == RECURRENCE_LAST_VALUE || found->reduction == REDUCTION_OR)
            *found = classify(&finder, found->phi, found->loop);
        if (found->kind == RECURRENCE_LAST_VALUE)
            adopt_register_total(&finder, recurrences, found);
    }
    for (int i = 0; i < (int)sites->len; i++) {
        AccessSite *site = site_at(sites, i);
        if (site->value && site->may_be_written && !site->is_local && !site->is_anywhere &&
            dataflow_has(dataflow, site->value, USE_NEEDED))
            find_memory_reduction(&finder, site);
    }
    cancel_observed_reductions(&finder);
    return recurrences;
}
