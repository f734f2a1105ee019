/* Walks back from a header phi through the merges that feed it, to the loads from loop-invariant
 * addresses among them. */
#include "static/recurrences/total_in_memory.h"

enum { MAX_MERGES = 64 };

static bool is_listed_in(const ValueId *ids, int count, ValueId id)
{
    for (int i = 0; i < count; i++)
        if (ids[i] == id)
            return true;
    return false;
}

bool closure_adopt_reloads(Closure *closure)
{
    Instance *instance = closure->dataflow->instance;
    const Graph *graph = instance->graph;
    ValueId web[MAX_MERGES] = {closure->source};
    for (int next = 0, count = 1; next < count; next++) {
        const Value *value = graph_value(graph, web[next]);
        if (value->op.opcode == OP_LOAD) {
            Linear place = instance_form(instance, value->arguments[ACCESS_ADDRESS], value->block);
            if (!instance_form_varies(instance, &place, closure->loop) &&
                !closure_add_reload(closure, web[next]))
                return false;
        }
        int argument_count;
        value_arguments(graph, value, &argument_count);
        /* The running value may be replaced before it is updated, as well as after. */
        for (int i = next == 0; i < argument_count && closure_has(closure, web[next]); i++) {
            ValueId id =
                graph_strip_copies(graph, dataflow_argument(closure->dataflow, web[next], i));
            if (!range_contains(graph_loop_values(graph, closure->loop), id) ||
                is_listed_in(web, count, id) ||
                (value->op.opcode != OP_PHI && !closure_has(closure, id)))
                continue;
            if (count == MAX_MERGES)
                return false;
            web[count++] = id;
        }
    }
    return true;
}

bool phis_move_together(const Graph *graph, ValueId first, ValueId second)
{
    ValueId lefts[MAX_MERGES] = {first}, rights[MAX_MERGES] = {second};
    for (int next = 0, count = 1; next < count; next++) {
        const Value *left = graph_value(graph, lefts[next]),
                    *right = graph_value(graph, rights[next]);
        if (left->op.opcode != OP_PHI || right->op.opcode != OP_PHI || left->block != right->block)
            return false;
        for (int i = next == 0; i < left->list.count; i++) {
            ValueId one = graph_strip_copies(graph, phi_argument(graph, lefts[next], i)),
                    other = graph_strip_copies(graph, phi_argument(graph, rights[next], i));
            int known = 0;
            while (known < count && (lefts[known] != one || rights[known] != other))
                known++;
            if (one == other || known < count)
                continue;
            if (count == MAX_MERGES)
                return false;
            lefts[count] = one;
            rights[count++] = other;
        }
    }
    return true;
}
