/* Dominators and nested loops of any directed graph whose entry is node 0. */
#pragma once

#include <stdbool.h>

enum { NO_LOOP = -1 };

/* The successors of node n are targets[first[n]] up to targets[first[n + 1]]. */
typedef struct {
    int node_count;
    int *first;
    int *targets;
} FlowGraph;

typedef struct {
    int header;
    int parent; /* NO_LOOP at the top; a parent's index is less than its children's */
    int depth;  /* 1 at the top */
    /* Its nodes, inner loops included, are order[begin] (the header) up to order[end]. */
    int begin, end;
    bool irreducible; /* it can be entered elsewhere than at its header */
} Loop;

typedef struct {
    int loop_count;
    Loop *loops;
    /* The reachable nodes, each loop's side by side, and every edge pointing forwards unless it
     * goes to the header of a loop that it is in. */
    int order_count;
    int *order;
    int *position;  /* each node's index in `order`, or -1 */
    int *loop_of;   /* each node's innermost loop */
    int *dominator; /* each node's immediate dominator; -1 for the entry and the unreachable */
    int *dominator_enter, *dominator_leave; /* a walk of the dominator tree */
} LoopForest;

LoopForest *loop_forest_new(const FlowGraph *graph);
void loop_forest_free(LoopForest *forest);

/* NO_LOOP contains every node. */
static inline bool loop_contains(const LoopForest *forest, int loop, int node)
{
    if (loop == NO_LOOP)
        return true;
    int position = forest->position[node];
    return position >= forest->loops[loop].begin && position < forest->loops[loop].end;
}

/* Both nodes must be reachable. A node dominates itself. */
static inline bool node_dominates(const LoopForest *forest, int above, int below)
{
    return forest->dominator_enter[above] <= forest->dominator_enter[below] &&
           forest->dominator_leave[below] <= forest->dominator_leave[above];
}
