/* Finds dominators (Lengauer and Tarjan, 1979) and nested loops (Havlak, 1997).
 *
 * Both work on depth-first numbers, which this file calls ranks, and neither recurses. */
#include "static/cfg/loop_forest.h"

#include <glib.h>

enum { NONE = -1 };

typedef struct {
    int source;
    int next;
} Predecessor;

/* A reachable node. Every link in it is a rank. */
typedef struct {
    int node;
    int parent;
    int last_descendant;
    int first_predecessor;

    int semidominator, dominator;
    int ancestor, best;              /* the path-compressed forest */
    int first_waiting, next_waiting; /* the nodes that have this semidominator */
    int dominated, next_number;

    int representative; /* the header of the outermost loop found so far that holds it */
    int header;         /* of the innermost loop that holds it and that it does not head */
    int loop_size;      /* 0 unless it heads a loop */
    bool irreducible;
} Vertex;

typedef struct {
    int count;
    Vertex *vertices;
    Predecessor *predecessors;
    int *postorder;
    int *stack;
} DepthFirstSearch;

static void add_predecessor(DepthFirstSearch *search, int rank, int edge)
{
    search->predecessors[edge].next = search->vertices[rank].first_predecessor;
    search->vertices[rank].first_predecessor = edge;
}

static int add_vertex(DepthFirstSearch *search, int node, int parent)
{
    int rank = search->count++;
    search->vertices[rank] = (Vertex){
        .node = node,
        .parent = parent,
        .first_predecessor = NONE,
        .semidominator = rank,
        .ancestor = NONE,
        .best = rank,
        .first_waiting = NONE,
        .dominated = 1,
        .representative = rank,
        .header = NONE,
    };
    return rank;
}

static void search_depth_first(DepthFirstSearch *search, const FlowGraph *graph)
{
    g_autofree int *rank_after = g_new0(int, graph->node_count); /* rank + 1, or 0 if unseen */
    g_autofree int *edges_taken = g_new0(int, graph->node_count);
    int finished = 0;
    int rank = add_vertex(search, 0, NONE);
    rank_after[0] = 1;
    while (rank != NONE) {
        Vertex *vertex = &search->vertices[rank];
        int edge = graph->first[vertex->node] + edges_taken[rank]++;
        if (edge == graph->first[vertex->node + 1]) {
            vertex->last_descendant = search->count - 1;
            search->postorder[finished++] = rank;
            rank = vertex->parent;
            continue;
        }
        int target = graph->targets[edge];
        search->predecessors[edge].source = rank;
        if (!rank_after[target]) {
            rank = add_vertex(search, target, rank);
            rank_after[target] = rank + 1;
        }
        add_predecessor(search, rank_after[target] - 1, edge);
    }
}

/* The vertex with the least semidominator on the linked path down to `rank`. */
static int best_on_path(DepthFirstSearch *search, int rank)
{
    Vertex *vertices = search->vertices;
    int depth = 0;
    for (int at = rank; vertices[at].ancestor != NONE; at = vertices[at].ancestor)
        search->stack[depth++] = at;
    for (depth -= 2; depth >= 0; depth--) {
        Vertex *vertex = &vertices[search->stack[depth]];
        const Vertex *above = &vertices[vertex->ancestor];
        if (vertices[above->best].semidominator < vertices[vertex->best].semidominator)
            vertex->best = above->best;
        vertex->ancestor = above->ancestor;
    }
    return vertices[rank].best;
}

static void find_dominators(DepthFirstSearch *search)
{
    Vertex *vertices = search->vertices;
    for (int rank = search->count - 1; rank > 0; rank--) {
        Vertex *vertex = &vertices[rank];
        for (int edge = vertex->first_predecessor; edge != NONE;
             edge = search->predecessors[edge].next) {
            int best = best_on_path(search, search->predecessors[edge].source);
            vertex->semidominator = MIN(vertex->semidominator, vertices[best].semidominator);
        }
        vertex->next_waiting = vertices[vertex->semidominator].first_waiting;
        vertices[vertex->semidominator].first_waiting = rank;
        vertex->ancestor = vertex->parent;

        Vertex *parent = &vertices[vertex->parent];
        for (int at = parent->first_waiting; at != NONE; at = vertices[at].next_waiting) {
            int best = best_on_path(search, at);
            bool deferred = vertices[best].semidominator < vertices[at].semidominator;
            vertices[at].dominator = deferred ? best : vertex->parent;
        }
        parent->first_waiting = NONE;
    }
    for (int rank = 1; rank < search->count; rank++)
        if (vertices[rank].dominator != vertices[rank].semidominator)
            vertices[rank].dominator = vertices[vertices[rank].dominator].dominator;
}

static void number_dominator_tree(DepthFirstSearch *search, LoopForest *forest)
{
    Vertex *vertices = search->vertices;
    for (int rank = search->count - 1; rank > 0; rank--)
        vertices[vertices[rank].dominator].dominated += vertices[rank].dominated;
    for (int rank = 0; rank < search->count; rank++) {
        Vertex *vertex = &vertices[rank];
        int number = 0;
        if (rank > 0) {
            Vertex *above = &vertices[vertex->dominator];
            forest->dominator[vertex->node] = above->node;
            number = above->next_number;
            above->next_number += vertex->dominated;
        }
        vertex->next_number = number + 1;
        forest->dominator_enter[vertex->node] = number;
        forest->dominator_leave[vertex->node] = number + vertex->dominated;
    }
}

static int representative_of(Vertex *vertices, int rank)
{
    while (vertices[rank].representative != rank) {
        vertices[rank].representative = vertices[vertices[rank].representative].representative;
        rank = vertices[rank].representative;
    }
    return rank;
}

/* Collapses the descendants of `header` that reach it. Edges that enter from outside become the
 * header's, for the enclosing loops to follow. */
static void collapse_loop(DepthFirstSearch *search, int header)
{
    Vertex *vertices = search->vertices;
    Vertex *head = &vertices[header];
    int depth = 0;
    search->stack[depth++] = header;
    while (depth > 0) {
        int member = search->stack[--depth];
        int edge = vertices[member].first_predecessor;
        vertices[member].first_predecessor = NONE;
        for (int next; edge != NONE; edge = next) {
            next = search->predecessors[edge].next;
            int source = representative_of(vertices, search->predecessors[edge].source);
            if (source < header || source > head->last_descendant) {
                head->irreducible |= member != header;
                add_predecessor(search, header, edge);
                continue;
            }
            head->loop_size = MAX(head->loop_size, 1);
            if (source == header)
                continue;
            vertices[source].representative = vertices[source].header = header;
            head->loop_size += MAX(vertices[source].loop_size, 1);
            search->stack[depth++] = source;
        }
    }
}

/* Reverse postorder, with each loop's nodes drawn together behind its header. */
static void lay_out_loops(const DepthFirstSearch *search, LoopForest *forest)
{
    int top_end = 0;
    for (int index = search->count - 1; index >= 0; index--) {
        const Vertex *vertex = &search->vertices[search->postorder[index]];
        int loop = NO_LOOP;
        if (vertex->header != NONE)
            loop = forest->loop_of[search->vertices[vertex->header].node];
        int *end = loop == NO_LOOP ? &top_end : &forest->loops[loop].end;
        int position = *end;
        *end += MAX(vertex->loop_size, 1);
        if (vertex->loop_size > 0) {
            forest->loops[forest->loop_count] = (Loop){
                .header = vertex->node,
                .parent = loop,
                .depth = loop == NO_LOOP ? 1 : forest->loops[loop].depth + 1,
                .begin = position,
                .end = position + 1,
                .irreducible = vertex->irreducible,
            };
            loop = forest->loop_count++;
        }
        forest->loop_of[vertex->node] = loop;
        forest->position[vertex->node] = position;
        forest->order[position] = vertex->node;
    }
    forest->order_count = search->count;
}

static int *new_unset_array(int count)
{
    int *array = g_new(int, count);
    for (int index = 0; index < count; index++)
        array[index] = NONE;
    return array;
}

LoopForest *loop_forest_new(const FlowGraph *graph)
{
    int count = graph->node_count;
    LoopForest *forest = g_new0(LoopForest, 1);
    if (count == 0)
        return forest;
    forest->order = new_unset_array(count);
    forest->position = new_unset_array(count);
    forest->loop_of = new_unset_array(count);
    forest->dominator = new_unset_array(count);
    forest->dominator_enter = new_unset_array(count);
    forest->dominator_leave = new_unset_array(count);

    g_autofree Vertex *vertices = g_new0(Vertex, count);
    g_autofree Predecessor *predecessors = g_new0(Predecessor, graph->first[count] + 1);
    g_autofree int *postorder = g_new0(int, count);
    g_autofree int *stack = g_new0(int, count);
    DepthFirstSearch search = {0, vertices, predecessors, postorder, stack};
    search_depth_first(&search, graph);
    find_dominators(&search);
    number_dominator_tree(&search, forest);

    int loop_count = 0;
    for (int rank = search.count - 1; rank >= 0; rank--) {
        collapse_loop(&search, rank);
        loop_count += vertices[rank].loop_size > 0;
    }
    forest->loops = g_new0(Loop, loop_count + 1);
    lay_out_loops(&search, forest);
    return forest;
}

void loop_forest_free(LoopForest *forest)
{
    if (!forest)
        return;
    g_free(forest->loops);
    g_free(forest->order);
    g_free(forest->position);
    g_free(forest->loop_of);
    g_free(forest->dominator);
    g_free(forest->dominator_enter);
    g_free(forest->dominator_leave);
    g_free(forest);
}
