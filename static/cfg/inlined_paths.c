#include "static/cfg/inlined_paths.h"

#include <string.h>

/* Visiting sources in order puts a header's back edge last. */
static void list_predecessors(InlinedCfg *inlined)
{
    const FlowGraph *flow = &inlined->flow;
    const LoopForest *forest = inlined->forest;
    int count = inlined->block_count, edge_count = flow->first[count];
    FlowGraph from = {count, g_new0(int, count + 2), g_new(int, edge_count + 1)};
    inlined->arrival = g_new0(int, edge_count + 1);
    for (int i = 0; i < forest->order_count; i++)
        for (int edge = flow->first[forest->order[i]]; edge < flow->first[forest->order[i] + 1];
             edge++)
            from.first[flow->targets[edge] + 2]++;
    for (int block = 0; block < count; block++)
        from.first[block + 2] += from.first[block + 1];
    for (int i = 0; i < forest->order_count; i++) {
        int block = forest->order[i];
        for (int edge = flow->first[block]; edge < flow->first[block + 1]; edge++) {
            inlined->arrival[edge] = from.first[flow->targets[edge] + 1]++;
            from.targets[inlined->arrival[edge]] = block;
        }
    }
    inlined->predecessors = from;
}

int inlined_count_exits(const InlinedCfg *inlined, int loop)
{
    const LoopForest *forest = inlined->forest;
    const FlowGraph *flow = &inlined->flow;
    int exits = 0;
    for (int i = forest->loops[loop].begin; i < forest->loops[loop].end; i++) {
        int block = forest->order[i];
        for (int edge = flow->first[block]; edge < flow->first[block + 1]; edge++)
            exits += !loop_contains(forest, loop, flow->targets[edge]) &&
                     !inlined->blocks[flow->targets[edge]].is_error;
    }
    return exits;
}

/* A block that some loop leaves for, instead of its normal exit, is a panic for every loop. */
static bool is_panic(const InlinedCfg *inlined, int block, const bool *ends_normally)
{
    const FlowGraph *from = &inlined->predecessors;
    for (int edge = from->first[block]; edge < from->first[block + 1]; edge++) {
        int loop = inlined->forest->loop_of[from->targets[edge]];
        while (loop != NO_LOOP && inlined->forest->loops[loop].parent != NO_LOOP)
            loop = inlined->forest->loops[loop].parent;
        if (loop != NO_LOOP && ends_normally[loop])
            return true;
    }
    return false;
}

/* An error path neither returns nor runs a loop. Where a program ends in exit(), the way out of
 * its last loop looks the same, so a loop with only such exits keeps them. */
static void mark_errors(InlinedCfg *inlined, int return_block)
{
    const LoopForest *forest = inlined->forest;
    const FlowGraph *flow = &inlined->flow;
    for (int i = forest->order_count - 1; i >= 0; i--) {
        int block = forest->order[i];
        bool is_error = block != return_block && forest->loop_of[block] == NO_LOOP;
        for (int edge = flow->first[block]; edge < flow->first[block + 1]; edge++)
            is_error = is_error && inlined->blocks[flow->targets[edge]].is_error;
        inlined->blocks[block].is_error = is_error;
    }
    g_autofree bool *ends_normally = g_new(bool, forest->loop_count + 1);
    for (int loop = 0; loop < forest->loop_count; loop++)
        ends_normally[loop] =
            forest->loops[loop].parent != NO_LOOP || inlined_count_exits(inlined, loop) > 0;
    for (int loop = 0; loop < forest->loop_count; loop++) {
        if (ends_normally[loop])
            continue;
        for (int i = forest->loops[loop].begin; i < forest->loops[loop].end; i++) {
            int block = forest->order[i];
            if (forest->loop_of[block] != loop || inlined->blocks[block].context != 0)
                continue;
            for (int edge = flow->first[block]; edge < flow->first[block + 1]; edge++)
                inlined->blocks[flow->targets[edge]].is_error &=
                    is_panic(inlined, flow->targets[edge], ends_normally);
        }
    }
}

static bool ends_normal_paths(const InlinedCfg *inlined, int block)
{
    if (inlined->forest->position[block] < 0 || inlined->blocks[block].is_error)
        return false;
    for (int edge = inlined->flow.first[block]; edge < inlined->flow.first[block + 1]; edge++)
        if (!inlined->blocks[inlined->flow.targets[edge]].is_error)
            return false;
    return true;
}

/* Joins are the dominators of the reversed graph, whose node 0 stands for every normal end. */
static void find_joins(InlinedCfg *inlined)
{
    const FlowGraph *from = &inlined->predecessors;
    int count = inlined->block_count, used = 0;
    g_autofree int *first = g_new(int, count + 2);
    g_autofree int *targets = g_new(int, from->first[count] + count);
    first[0] = 0;
    for (int block = 0; block < count; block++)
        if (ends_normal_paths(inlined, block))
            targets[used++] = block + 1;
    for (int block = 0; block < count; block++) {
        first[block + 1] = used;
        for (int edge = from->first[block]; edge < from->first[block + 1]; edge++)
            targets[used++] = from->targets[edge] + 1;
    }
    first[count + 1] = used;
    LoopForest *reversed = loop_forest_new(&(FlowGraph){count + 1, first, targets});
    inlined->join = g_new(int, count);
    for (int block = 0; block < count; block++)
        inlined->join[block] = MAX(reversed->dominator[block + 1] - 1, NO_BLOCK);
    loop_forest_free(reversed);
}

void inlined_trace_paths(InlinedCfg *inlined, int return_block)
{
    list_predecessors(inlined);
    mark_errors(inlined, return_block);
    find_joins(inlined);
}
