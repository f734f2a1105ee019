/* Restores the form `i + step` to loop counters that a compiler has disguised, by reloading them
 * after a call or by folding the step into a constant on some paths. */
#include "static/ssa/builder.h"

enum { MAX_ITERATIONS_TRIED = 32 };

static bool ends_loop(const Graph *graph, int loop, ValueId counter, ValueId next)
{
    const LoopForest *forest = graph->inlined->forest;
    for (int block = inlined_latch(graph->inlined, loop); loop_contains(forest, loop, block);
         block = forest->dominator[block]) {
        const Value *test = graph_value(graph, graph->blocks[block].decider);
        int join = graph->inlined->join[block];
        for (int i = 0; test->op.opcode == OP_COMPARE && i < 2; i++)
            if (test->arguments[i] == next || test->arguments[i] == counter)
                return join == NO_BLOCK || !loop_contains(forest, loop, join);
    }
    return false;
}

/* Fortran passes a loop's counter by address, and loads it again after the call, but no callee may
 * change it. */
static void keep_across_calls(Graph *graph, int loop, ValueId counter, ValueId next)
{
    g_autoptr(GArray) clobbered =
        graph_handed_on(graph, loop, graph_value(graph, next)->arguments[0], counter);
    for (guint i = 0; clobbered && i < clobbered->len; i++) {
        ValueId kept = g_array_index(clobbered, ValueId, i);
        graph_become_copy(graph, kept, phi_argument(graph, kept, 0));
    }
}

typedef struct {
    const Graph *graph;
    ValueId counter;
    int64_t step, now;
    int64_t alike; /* the iterations from `now` on that take the same branches */
} Iteration;

static bool evaluate(const Iteration *iteration, ValueId id, int64_t *number)
{
    const Graph *graph = iteration->graph;
    const Value *sum = graph_value(graph, graph_strip_copies(graph, id));
    bool adds = sum->op.opcode == OP_ADD && graph_constant(graph, sum->arguments[1], number);
    *number = iteration->now + (adds ? sign_extend_from(*number, 4) : 0);
    return graph_strip_copies(graph, adds ? sum->arguments[0] : id) == iteration->counter;
}

static bool may_take(Iteration *iteration, int block, int successor)
{
    const Graph *graph = iteration->graph;
    const Value *test = graph_value(graph, graph->blocks[block].decider);
    int64_t number, limit;
    uint64_t holds;
    if (test->op.opcode != OP_COMPARE || !evaluate(iteration, test->arguments[0], &number) ||
        !graph_constant(graph, test->arguments[1], &limit) ||
        !fold_operation(test->op, (uint64_t[3]){number, limit}, &holds))
        return true;
    int64_t away = (sign_extend_from(limit, 4) - number) / iteration->step;
    iteration->alike = away < 0 ? iteration->alike : MIN(iteration->alike, MAX(away, 1));
    return successor == !holds;
}

/* Whether every way into the merge `next` adds the step, in each iteration that can run. */
static bool always_steps(Iteration iteration, int loop, ValueId next)
{
    const InlinedCfg *inlined = iteration.graph->inlined;
    const Loop *extent = &inlined->forest->loops[loop];
    int merge = graph_value(iteration.graph, next)->block;
    for (int tried = 0; tried < MAX_ITERATIONS_TRIED; tried++) {
        g_autofree bool *is_reached = g_new0(bool, inlined->block_count);
        is_reached[extent->header] = true;
        iteration.alike = INT32_MAX;
        for (int i = extent->begin; i < extent->end; i++) {
            int block = inlined->forest->order[i], first = inlined->flow.first[block];
            for (int edge = first; is_reached[block] && edge < inlined->flow.first[block + 1];
                 edge++) {
                if (!may_take(&iteration, block, edge - first))
                    continue;
                is_reached[inlined->flow.targets[edge]] = true;
                if (inlined->flow.targets[edge] != merge)
                    continue;
                ValueId arm =
                    phi_argument(iteration.graph, next,
                                 inlined->arrival[edge] - inlined->predecessors.first[merge]);
                int64_t number;
                if (graph_constant(iteration.graph, arm, &number))
                    iteration.alike = 1;
                else if (!evaluate(&iteration, arm, &number))
                    return false;
                if (number != iteration.now + iteration.step)
                    return false;
            }
        }
        if (!is_reached[merge] || iteration.alike == INT32_MAX)
            return true;
        iteration.now += iteration.alike * iteration.step;
    }
    return false;
}

/* After `if (i == 0)`, gcc sets the counter to 1 instead of stepping it. */
static void undo_folded_steps(Graph *graph, int loop, ValueId counter, ValueId next)
{
    Value *merge = &g_array_index(graph->values, Value, next);
    Iteration iteration = {.graph = graph, .counter = counter};
    ValueId sum = NO_VALUE;
    bool has_constant = false;
    for (int i = 0; i < merge->list.count; i++) {
        int64_t number;
        if (graph_constant(graph, phi_argument(graph, next, i), &number))
            has_constant = true;
        else if (evaluate(&iteration, phi_argument(graph, next, i), &iteration.step))
            sum = graph_strip_copies(graph, phi_argument(graph, next, i));
        else
            return;
    }
    if (has_constant && iteration.step != 0 && graph_value(graph, sum)->op.opcode == OP_ADD &&
        graph_constant(graph, phi_argument(graph, counter, PHI_INITIAL), &iteration.now) &&
        (uint64_t)iteration.now < INT32_MAX && always_steps(iteration, loop, next))
        *merge = (Value){.op = graph_value(graph, sum)->op,
                         .block = merge->block,
                         .instruction = -1,
                         .arguments = {counter, graph_value(graph, sum)->arguments[1]}};
}

void graph_restore_counters(Graph *graph)
{
    for (ValueId id = 1; id < (ValueId)graph->values->len; id++) {
        int loop = graph_phi_loop(graph, id);
        if (loop == NO_LOOP)
            continue;
        ValueId next = phi_argument(graph, id, PHI_NEXT);
        const Value *step = graph_value(graph, next);
        if (step->op.opcode == OP_PHI && step->block != graph_value(graph, id)->block &&
            graph->inlined->forest->loop_of[step->block] == loop)
            undo_folded_steps(graph, loop, id, next);
        else if (step->op.opcode == OP_ADD && graph_value(graph, id)->variable >= LOCATION_COUNT &&
                 ends_loop(graph, loop, id, next))
            keep_across_calls(graph, loop, id, next);
    }
}
