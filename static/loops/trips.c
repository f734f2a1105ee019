/* Finds a trip count by solving an exit test whose two sides differ by a linear function of the
 * iteration. The tightest such test that every path meets gives the count; an exit that depends on
 * data is the early exit.
 *
 * Needs the induction variables, with constant steps. With two limits of unknown order, only an
 * upper bound is found. */
#include "static/loops/instance.h"

#include <math.h>

/* Finds the last iteration of a loop that goes on while `difference + step * iteration` meets a
 * condition against zero. Returns the divisor for `difference`, which becomes the numerator, or 0
 * if the loop does not end so. */
static int64_t solve_exit(Condition goes_on, Linear *difference, int64_t step)
{
    if (step == INT64_MIN || step == 0)
        return 0;
    if (step < 0)
        goes_on = condition_swapped(goes_on);
    int64_t divisor = llabs(step), slack;
    if (goes_on == CONDITION_NOT_EQUAL)
        slack = 0;
    else if (goes_on == CONDITION_LESS || goes_on == CONDITION_BELOW)
        slack = divisor - 1;
    else if (goes_on == CONDITION_LESS_EQUAL || goes_on == CONDITION_BELOW_EQUAL)
        slack = divisor;
    else
        return 0;
    Linear numerator = linear_constant(slack);
    linear_add(&numerator, difference, step > 0 ? -1 : 1);
    if (!numerator.count && goes_on == CONDITION_NOT_EQUAL &&
        (numerator.constant < 0 || numerator.constant % divisor))
        return 0;
    *difference = numerator;
    return divisor;
}

/* Whether a value is fixed by a loop's counter and invariants, so that no iteration feeds it. */
static bool follows_counter(Instance *instance, ValueId id, int loop, int depth)
{
    const Value *value = graph_value(instance->graph, id);
    Linear form = instance_form(instance, id, value->block);
    for (int i = 0; i < form.count; i++) {
        ValueId atom = form.atoms[i];
        if (!instance_atom_varies(instance, atom, loop))
            continue;
        if (graph_phi_loop(instance->graph, atom) == loop) {
            if (!instance_induction(instance, atom)->is_induction)
                return false;
            continue;
        }
        const Value *part = graph_value(instance->graph, atom);
        if (depth == 0 || part->is_listed || part->op.opcode == OP_LOAD || !part->arguments[0])
            return false;
        for (int j = 0; j < 3 && part->arguments[j]; j++)
            if (!follows_counter(instance, part->arguments[j], loop, depth - 1))
                return false;
    }
    return true;
}

/* A bound in memory that nothing but an unresolved call may change. That call is an open
 * obligation, and a trace shows whether it writes there. */
static bool changes_only_unseen(const Graph *graph, ValueId phi)
{
    const Value *next = graph_value(graph, phi_argument(graph, phi, PHI_NEXT));
    int count;
    return value_is_clobbered(next) && value_arguments(graph, next, &count)[0] == phi;
}

/* The difference of a test's arguments, as its value at the start and its growth per iteration. */
static bool track_difference(Instance *instance, int loop, int block, const Value *test,
                             Linear *start, int64_t *step)
{
    Linear difference = instance_form(instance, test->arguments[0], block);
    Linear right = instance_form(instance, test->arguments[1], block);
    if (!linear_add(&difference, &right, -1))
        return false;
    *start = difference;
    Linear growth = linear_constant(0);
    for (int i = 0; i < difference.count; i++) {
        ValueId atom = difference.atoms[i];
        if (!instance_atom_varies(instance, atom, loop))
            continue;
        if (graph_phi_loop(instance->graph, atom) != loop)
            return false;
        const Induction *induction = instance_induction(instance, atom);
        int64_t factor = linear_take(start, atom);
        if (changes_only_unseen(instance->graph, atom)) {
            if (!linear_add(start, &induction->start, factor))
                return false;
        } else if (!induction->is_induction || !linear_add(start, &induction->start, factor) ||
                   !linear_add(&growth, &induction->step, factor))
            return false;
    }
    start->constant = sign_extend_from(start->constant, test->op.size);
    *step = growth.constant;
    return growth.count == 0;
}

static bool count_exit(Instance *instance, int loop, int block, Trips *trips)
{
    const InlinedCfg *inlined = instance->inlined;
    const Value *test = graph_value(instance->graph, instance->graph->blocks[block].decider);
    int64_t step;
    if (inlined->blocks[block].ending != ENDS_IN_BRANCH || test->op.opcode != OP_COMPARE ||
        !track_difference(instance, loop, block, test, &trips->numerator, &step))
        return false;
    bool stays_if_taken =
        loop_contains(instance->forest, loop, inlined->flow.targets[inlined->flow.first[block]]);
    Condition goes_on = stays_if_taken ? test->op.condition : condition_negated(test->op.condition);
    trips->divisor = solve_exit(goes_on, &trips->numerator, step);
    if (trips->divisor == 0)
        return false;
    Linear resolved =
        instance->has_inductions ? instance_resolve(instance, trips->numerator) : trips->numerator;
    /* Two pointers that an outer loop moves in step are a fixed distance apart. */
    if (resolved.count == 0)
        trips->numerator = resolved;
    int64_t high = instance->has_inductions || !resolved.count
                       ? instance_range(instance, &resolved).high
                       : UNBOUNDED;
    trips->last_bound = high >= UNBOUNDED ? UNBOUNDED : MAX(high, 0) / trips->divisor;
    trips->goes_on = goes_on;
    trips->exit_block = block;
    return true;
}

static bool leaves(Instance *instance, int loop, int block)
{
    const FlowGraph *flow = &instance->inlined->flow;
    for (int edge = flow->first[block]; edge < flow->first[block + 1]; edge++)
        if (!loop_contains(instance->forest, loop, flow->targets[edge]) &&
            instance_edge_is_live(instance, block, flow->targets[edge]))
            return true;
    return false;
}

/* Whether a branch on the counter can go to a block in the iteration that `trips` makes the last.
 */
static bool may_go_at_end(Instance *instance, int loop, const Trips *trips, int from, int to)
{
    const InlinedCfg *inlined = instance->inlined;
    const Value *test = graph_value(instance->graph, instance->graph->blocks[from].decider);
    Linear difference, last = trips->numerator;
    int64_t step;
    uint64_t holds;
    if (!last.count)
        last.constant = MAX(last.constant, 0) / trips->divisor * trips->divisor;
    if (inlined->blocks[from].ending != ENDS_IN_BRANCH || test->op.opcode != OP_COMPARE ||
        !track_difference(instance, loop, from, test, &difference, &step) ||
        !linear_divide(&last, trips->divisor) || !linear_add(&difference, &last, step))
        return true;
    Linear limit = instance_form(instance, test->arguments[1], from);
    uint64_t sides[3] = {(uint64_t)difference.constant + limit.constant, limit.constant};
    return difference.count || (limit.count && test->op.condition > CONDITION_NOT_EQUAL) ||
           !fold_operation(test->op, sides, &holds) ||
           inlined->flow.targets[inlined->flow.first[from] + !holds] == to;
}

/* Jump threading copies the exit test onto each path, so no one copy is met in every iteration. It
 * leaves the test out of a path that the last iteration cannot take. */
static bool every_path_meets(Instance *instance, int loop, const Trips *trips, const GArray *tests)
{
    const Loop *extent = &instance->forest->loops[loop];
    const FlowGraph *flow = &instance->inlined->flow;
    g_autofree bool *is_reached = g_new0(bool, extent->end - extent->begin);
    is_reached[0] = true;
    for (int i = extent->begin, next_test = 0; i < extent->end; i++) {
        int block = instance->forest->order[i];
        if (next_test < (int)tests->len && g_array_index(tests, int, next_test) == block) {
            next_test++;
            continue;
        }
        if (!is_reached[i - extent->begin])
            continue;
        if (block == inlined_latch(instance->inlined, loop))
            return false;
        for (int edge = flow->first[block]; edge < flow->first[block + 1]; edge++)
            if (loop_contains(instance->forest, loop, flow->targets[edge]) &&
                instance_edge_is_live(instance, block, flow->targets[edge]) &&
                (!trips || may_go_at_end(instance, loop, trips, block, flow->targets[edge])))
                is_reached[instance->forest->position[flow->targets[edge]] - extent->begin] = true;
    }
    return true;
}

static bool has_work_after(Instance *instance, int loop, int exit_block)
{
    const Loop *extent = &instance->forest->loops[loop];
    int before = 0, after = 0;
    for (int i = extent->begin; i < extent->end; i++) {
        int block = instance->forest->order[i];
        const CfgBlock *code = instance->inlined->blocks[block].code;
        bool is_after = block != exit_block && node_dominates(instance->forest, exit_block, block);
        *(is_after ? &after : &before) += code ? code->instruction_count : 0;
    }
    return after > before / 2;
}

static bool is_same_test(Instance *instance, int left, int right)
{
    const Value *a = graph_value(instance->graph, instance->graph->blocks[left].decider),
                *b = graph_value(instance->graph, instance->graph->blocks[right].decider);
    bool is_same = a->op.opcode == OP_COMPARE && b->op.opcode == OP_COMPARE;
    for (int i = 0; is_same && i < 2; i++) {
        Linear first = instance_form(instance, a->arguments[i], left),
               second = instance_form(instance, b->arguments[i], right);
        is_same = linear_equal(&first, &second);
    }
    return is_same;
}

static Trips find_trips(Instance *instance, int loop)
{
    const Loop *extent = &instance->forest->loops[loop];
    Trips best = {.exit_block = NO_BLOCK, .last_bound = UNBOUNDED};
    g_autoptr(GArray) copies = g_array_new(false, false, sizeof(int));
    g_autoptr(GArray) other_tests = g_array_new(false, false, sizeof(int));
    int early_exit = NO_BLOCK;
    bool has_second_limit = false;
    for (int i = extent->begin; i < extent->end; i++) {
        int block = instance->forest->order[i];
        Trips exit = {.is_counted = true};
        if (!leaves(instance, loop, block))
            continue;
        bool is_own = instance->forest->loop_of[block] == loop;
        bool is_counted = is_own && count_exit(instance, loop, block, &exit);
        bool always_runs = is_own && instance_always_runs(instance, block, loop);
        if (is_counted && best.is_counted && linear_equal(&exit.numerator, &best.numerator) &&
            exit.divisor == best.divisor) {
            g_array_append_val(copies, block);
        } else if (is_counted &&
                   (!best.is_counted || (always_runs && exit.last_bound < best.last_bound))) {
            has_second_limit |= best.is_counted && (best.numerator.count || exit.numerator.count);
            if (best.is_counted && !every_path_meets(instance, loop, &best, copies))
                early_exit = best.exit_block;
            best = exit;
            g_array_set_size(copies, 0);
            g_array_append_val(copies, block);
        } else if (always_runs &&
                   follows_counter(instance, instance->graph->blocks[block].decider, loop, 4)) {
            has_second_limit |= !is_counted || best.numerator.count || exit.numerator.count;
        } else if (is_own &&
                   follows_counter(instance, instance->graph->blocks[block].decider, loop, 4) &&
                   (!other_tests->len ||
                    is_same_test(instance, block, g_array_index(other_tests, int, 0)))) {
            g_array_append_val(other_tests, block);
        } else {
            early_exit = block;
        }
    }
    if (other_tests->len && every_path_meets(instance, loop, NULL, other_tests))
        has_second_limit = true;
    else if (other_tests->len)
        early_exit = g_array_index(other_tests, int, 0);
    if (best.is_counted && !every_path_meets(instance, loop, &best, copies))
        return (Trips){.exit_block = NO_BLOCK,
                       .counting_block = NO_BLOCK,
                       .early_exit = best.exit_block,
                       .last_bound = UNBOUNDED};
    best.early_exit = early_exit;
    best.tests_first = best.is_counted && has_work_after(instance, loop, best.exit_block);
    best.counting_block = best.exit_block;
    if (copies->len > 1)
        best.exit_block = NO_BLOCK;
    /* With a second limit that may come first, only the bound still holds. */
    best.is_counted = best.is_counted && !has_second_limit;
    return best;
}

const Trips *instance_trips(Instance *instance, int loop)
{
    static const Trips uncounted = {.is_known = true,
                                    .exit_block = NO_BLOCK,
                                    .counting_block = NO_BLOCK,
                                    .early_exit = NO_BLOCK,
                                    .last_bound = UNBOUNDED};
    Trips *trips = &instance->trips[loop];
    if (!instance_is_settled(instance, loop))
        return &uncounted;
    if (trips->is_known)
        return trips;
    *trips = uncounted;
    if (!instance_block_is_live(instance, inlined_latch(instance->inlined, loop))) {
        trips->is_counted = true;
        trips->divisor = 1;
        trips->last_bound = 0;
        return trips;
    }
    Trips found = find_trips(instance, loop);
    found.is_known = true;
    *trips = found;
    return trips;
}

int64_t instance_last_iteration(Instance *instance, int loop, int block)
{
    const Trips *trips = instance_trips(instance, loop);
    bool is_after_test = trips->exit_block != NO_BLOCK && block != trips->exit_block &&
                         loop_contains(instance->forest, loop, block) &&
                         node_dominates(instance->forest, trips->exit_block, block);
    return trips->last_bound - (is_after_test && trips->last_bound < UNBOUNDED);
}

double instance_mean_trips(Instance *instance, int loop, double progress)
{
    const Trips *trips = instance_trips(instance, loop);
    if (!trips->divisor)
        return NAN;
    Linear resolved = instance_resolve(instance, trips->numerator);
    double numerator = (double)resolved.constant;
    for (int i = 0; i < resolved.count; i++) {
        Atom atom = resolved.atoms[i];
        double middle;
        if (atom < 0) {
            int outer = counter_loop(atom);
            middle = (instance_mean_trips(instance, outer, progress) - 1) *
                     (outer == instance->loop ? progress : 0.5);
        } else {
            Interval range = instance_atom_range(instance, atom);
            middle =
                interval_is_bounded(range) ? ((double)range.low + (double)range.high) / 2 : NAN;
        }
        numerator += middle * (double)resolved.factors[i];
    }
    double last = numerator / (double)trips->divisor;
    if (isnan(last))
        return NAN;
    return fmax(resolved.count ? last : floor(last), 0) + !trips->tests_first;
}
