/* Classifies a variable that some iterations set and none reads. If the data decides which
 * iterations set it, it is a flag (an OR reduction) where the value set is invariant, and otherwise
 * a last value. */
#include "static/recurrences/finder.h"

#include "static/ir/abi.h"

static unsigned reads_through_merges(const Finder *finder, ValueId id, int holder, int depth)
{
    const Graph *graph = finder->graph;
    unsigned reads = 0;
    for (int edge = graph->users.first[id]; edge < graph->users.first[id + 1]; edge++) {
        ValueId user = graph->users.targets[edge];
        const Value *value = graph_value(graph, user);
        if (range_contains(finder->instance->values, user))
            continue;
        if (value->op.opcode == OP_PHI || value_is_clobbered(value)) {
            reads |= depth > 0 ? reads_through_merges(finder, user, holder, depth - 1) : 0;
        } else if (graph_surely_reads(graph, user, id)) {
            reads |= READ_SURELY;
        } else if (graph->inlined->blocks[value->block].ending == ENDS_IN_RETURN) {
            bool is_moved =
                (phi_argument(graph, user, RETURNED_INTEGER) == id &&
                 holder != abi.integer_results[0]) ||
                (phi_argument(graph, user, RETURNED_FLOAT) == id && holder != abi.float_results[0]);
            reads |= READ_BY_RETURN | (is_moved ? READ_AS_RESULT : 0);
        }
    }
    return reads;
}

unsigned later_reads(const Finder *finder, ValueId id, ValueId phi)
{
    return reads_through_merges(finder, id, graph_value(finder->graph, phi)->variable, 3);
}

static bool is_linear_in_counters(Finder *finder, ValueId id, int depth)
{
    Linear form = instance_form(finder->instance, id, graph_value(finder->graph, id)->block);
    for (int i = 0; i < form.count; i++) {
        Atom atom = form.atoms[i];
        if (!dataflow_has(finder->dataflow, atom, USE_BY_ITERATION) ||
            graph_phi_loop(finder->graph, atom) != NO_LOOP)
            continue;
        const Value *value = graph_value(finder->graph, atom);
        int count;
        const ValueId *arms = value_arguments(finder->graph, value, &count);
        if (depth == 0 || (value->op.opcode != OP_PHI && value->op.opcode != OP_SELECT))
            return false;
        for (int j = value->op.opcode == OP_SELECT; j < count; j++)
            if (!is_linear_in_counters(finder, arms[j], depth - 1))
                return false;
    }
    return true;
}

/* Such as the guard of an inner loop, or `i == middle`. */
static bool only_compares_counters(Finder *finder, ValueId condition)
{
    const Value *test = graph_value(finder->graph, graph_strip_copies(finder->graph, condition));
    if (test->op.opcode == OP_COMPARE)
        return is_linear_in_counters(finder, test->arguments[0], 2) &&
               is_linear_in_counters(finder, test->arguments[1], 2);
    return test->op.opcode != OP_FLOAT_COMPARE && test->op.opcode != OP_LANE_COMPARE;
}

static bool is_unforeseeable(Finder *finder, ValueId condition)
{
    return !dataflow_has(finder->dataflow, condition, USE_FREE) &&
           (dataflow_has(finder->dataflow, condition, USE_FROM_DATA) ||
            (dataflow_has(finder->dataflow, condition, USE_BY_ITERATION) &&
             !only_compares_counters(finder, condition)));
}

RecurrenceKind kind_of_setting(Finder *finder, const Closure *closure, Recurrence *recurrence)
{
    bool depends_on_data = false, is_read = false, is_flag = true;
    for (guint i = 0; i < closure->members->len; i++) {
        ValueId id = g_array_index(closure->members, ValueId, i);
        const Value *value = graph_value(finder->graph, id);
        bool selects = value->op.opcode == OP_SELECT && !closure_has(closure, value->arguments[0]);
        bool merges =
            value->op.opcode == OP_PHI && graph_phi_loop(finder->graph, id) != closure->loop;
        is_read |= later_reads(finder, id, closure->source) & (READ_SURELY | READ_AS_RESULT);
        if (finder->dataflow->decides[id - finder->instance->values.begin] ||
            (i > 0 && !selects && !merges && !value_is_clobbered(value) &&
             value->op.opcode != OP_COPY && value->op.opcode != OP_SIGN_EXTEND &&
             value->op.opcode != OP_EXTRACT && value->op.opcode != OP_CONCAT))
            return RECURRENCE_FLOW;
        int count;
        value_arguments(finder->graph, value, &count);
        for (int j = selects; (selects || merges) && j < count; j++) {
            ValueId arm = dataflow_argument(finder->dataflow, id, j);
            if (!arm || closure_has(closure, arm))
                continue;
            ValueId condition = selects ? value->arguments[0]
                                        : dataflow_merge_condition(finder->dataflow, value->block);
            depends_on_data |= is_unforeseeable(finder, condition);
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
