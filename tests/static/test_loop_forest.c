/* Dominators and loops, against their definitions on random graphs. */
#include "static/cfg/loop_forest.h"
#include "tests/support/harness.h"

enum { MOST_NODES = 24, MOST_SUCCESSORS = 3 };

/* The nodes reached from `start` in one step or more, through `allowed` nodes only. */
static uint32_t reached_from(const FlowGraph *graph, int start, uint32_t allowed)
{
    uint32_t reached = 0;
    for (bool grew = true; grew;) {
        uint32_t before = reached;
        for (int node = 0; node < graph->node_count; node++)
            for (int edge = graph->first[node]; edge < graph->first[node + 1]; edge++)
                if (node == start || reached >> node & 1)
                    reached |= (1U << graph->targets[edge]) & allowed;
        grew = reached != before;
    }
    return reached;
}

static void check_dominators(const FlowGraph *graph, const LoopForest *forest, uint32_t live)
{
    for (int above = 0; above < graph->node_count; above++) {
        ck_assert_int_eq(forest->position[above] >= 0, live >> above & 1);
        uint32_t bypassing = above ? reached_from(graph, 0, ~(1U << above)) | 1 : 0;
        for (int below = 0; live >> above & 1 && below < graph->node_count; below++) {
            if (!(live >> below & 1))
                continue;
            bool dominates = !(bypassing >> below & 1);
            bool through_parent = below == above || !dominates ||
                                  node_dominates(forest, above, forest->dominator[below]);
            if (node_dominates(forest, above, below) != dominates || !through_parent)
                ck_abort_msg("wrong about whether %d dominates %d", above, below);
        }
    }
}

static void check_loop(const FlowGraph *graph, const LoopForest *forest, int number)
{
    const Loop *loop = &forest->loops[number];
    uint32_t members = 0;
    bool entered_elsewhere = false;
    for (int position = loop->begin; position < loop->end; position++) {
        members |= 1U << forest->order[position];
        entered_elsewhere |= !node_dominates(forest, loop->header, forest->order[position]);
    }
    bool sound = forest->order[loop->begin] == loop->header && loop->parent < number &&
                 loop_contains(forest, loop->parent, loop->header) &&
                 loop->irreducible == entered_elsewhere;
    for (int position = loop->begin; position < loop->end; position++)
        sound &= reached_from(graph, forest->order[position], members) == members;
    if (!sound)
        ck_abort_msg("the loop at %d is wrong", loop->header);
}

static void check_edges(const FlowGraph *graph, const LoopForest *forest)
{
    for (int position = 0; position < forest->order_count; position++) {
        int node = forest->order[position];
        for (int edge = graph->first[node]; edge < graph->first[node + 1]; edge++) {
            int target = graph->targets[edge];
            int loop = forest->loop_of[target];
            bool repeats = loop != NO_LOOP && forest->loops[loop].header == target &&
                           loop_contains(forest, loop, node);
            if (forest->position[target] <= position && !repeats)
                ck_abort_msg("the edge from %d to %d points backwards", node, target);
        }
    }
}

START_TEST(random_graphs_meet_the_definitions)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int irreducible = 0;
    for (int trial = 0; trial < 1500; trial++) {
        int first[MOST_NODES + 1] = {0};
        int targets[MOST_NODES * MOST_SUCCESSORS] = {0};
        FlowGraph graph = {g_rand_int_range(random, 1, MOST_NODES + 1), first, targets};
        for (int node = 0; node < graph.node_count; node++) {
            first[node + 1] =
                first[node] + g_rand_int_range(random, node == 0, MOST_SUCCESSORS + 1);
            for (int edge = first[node]; edge < first[node + 1]; edge++)
                targets[edge] = g_rand_int_range(random, 0, graph.node_count);
        }
        LoopForest *forest = loop_forest_new(&graph);
        check_dominators(&graph, forest, reached_from(&graph, 0, UINT32_MAX) | 1);
        check_edges(&graph, forest);
        for (int loop = 0; loop < forest->loop_count; loop++) {
            check_loop(&graph, forest, loop);
            irreducible += forest->loops[loop].irreducible;
        }
        loop_forest_free(forest);
    }
    ck_assert_int_gt(irreducible, 100);
}
END_TEST

START_TEST(a_very_deep_nest_needs_no_stack)
{
    enum { DEPTH = 200000, NODES = 2 * DEPTH };
    g_autofree int *first = g_new0(int, NODES + 1);
    g_autofree int *targets = g_new0(int, NODES + DEPTH);
    for (int node = 0; node < NODES; node++) {
        int edge = first[node];
        if (node >= DEPTH)
            targets[edge++] = NODES - 1 - node;
        if (node + 1 < NODES)
            targets[edge++] = node + 1;
        first[node + 1] = edge;
    }
    LoopForest *forest = loop_forest_new(&(FlowGraph){NODES, first, targets});
    ck_assert_int_eq(forest->loop_count, DEPTH);
    ck_assert_int_eq(forest->loops[forest->loop_of[DEPTH]].depth, DEPTH);
    ck_assert_int_eq(forest->dominator[NODES - 1], NODES - 2);
    loop_forest_free(forest);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, random_graphs_meet_the_definitions);
    tcase_add_test(tests, a_very_deep_nest_needs_no_stack);
}
