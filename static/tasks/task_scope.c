/* Adds a loop around the marked blocks to a private copy of the loop forest, so that the analysis
 * of loops can be used on straight-line code. */
#include "static/tasks/task_scope.h"

enum { MAX_SITES = 2500, MAX_RESTARTS = 4 };

static int predecessor_count(const InlinedCfg *inlined, int block)
{
    return inlined->predecessors.first[block + 1] - inlined->predecessors.first[block];
}

static bool encloses(const LoopForest *forest, int block, const bool *is_marked)
{
    for (int i = 0; i < forest->order_count; i++) {
        int marked = forest->order[i];
        if (is_marked[marked] && (!node_dominates(forest, block, marked) ||
                                  !loop_contains(forest, forest->loop_of[block], marked)))
            return false;
    }
    return true;
}

static bool is_header(const LoopForest *forest, int block)
{
    int loop = forest->loop_of[block];
    return loop != NO_LOOP && forest->loops[loop].header == block;
}

/* A block above all the marked ones that has no phis, or else the header of a loop around them. */
static int find_start(const InlinedCfg *inlined, const bool *is_marked)
{
    const LoopForest *forest = inlined->forest;
    int position = 0;
    while (!is_marked[forest->order[position]])
        position++;
    int block = forest->order[position];
    while (block > 0 && !((predecessor_count(inlined, block) == 1 || is_header(forest, block)) &&
                          encloses(forest, block, is_marked)))
        block = forest->dominator[block];
    return block;
}

static int find_end(const LoopForest *forest, int around, const bool *is_marked)
{
    int end = forest->order_count;
    while (!is_marked[forest->order[end - 1]])
        end--;
    for (int loop = forest->loop_of[forest->order[end - 1]]; loop != around;
         loop = forest->loops[loop].parent)
        end = forest->loops[loop].end;
    return end;
}

/* The new loop takes the number after its parent's, so that parents still come first. */
static int add_loop(LoopForest *forest, int node_count, int header, const bool *is_marked)
{
    int parent = forest->loop_of[header], added = parent + 1;
    Loop extent = {.header = header,
                   .parent = parent,
                   .depth = parent == NO_LOOP ? 1 : forest->loops[parent].depth + 1,
                   .begin = forest->position[header],
                   .end = find_end(forest, parent, is_marked)};
    Loop *loops = g_new(Loop, forest->loop_count + 1);
    for (int old = 0; old < forest->loop_count; old++) {
        Loop *loop = &loops[old + (old >= added)];
        *loop = forest->loops[old];
        bool is_inside = loop->begin > extent.begin && loop->end <= extent.end;
        loop->depth += is_inside;
        loop->parent += loop->parent >= added || (is_inside && loop->parent == parent);
    }
    loops[added] = extent;
    forest->loops = loops;
    forest->loop_count++;
    for (int node = 0; node < node_count; node++)
        forest->loop_of[node] +=
            forest->loop_of[node] >= added ||
            (forest->loop_of[node] == parent && loop_contains(forest, added, node));
    return added;
}

static void find_joined_allocations(TaskScope *scope)
{
    const Graph *graph = &scope->graph;
    scope->is_joined = g_new0(bool, graph->values->len);
    for (ValueId id = 1; id < (ValueId)graph->values->len; id++) {
        int count;
        const ValueId *arguments = value_arguments(graph, graph_value(graph, id), &count);
        Origin whole = graph->origins[id];
        for (int i = 0; whole.kind == ORIGIN_FRESH && whole.root != id && i < count; i++) {
            Origin part = graph->origins[arguments[i]];
            if (part.kind == ORIGIN_FRESH && part.root != whole.root)
                scope->is_joined[part.root] = scope->is_joined[whole.root] = true;
        }
    }
}

bool task_scope_may_meet(const TaskScope *scope, const AccessSite *first, const AccessSite *second)
{
    Origin left = first->origin, right = second->origin;
    bool are_two_allocations = left.kind == ORIGIN_FRESH && right.kind == ORIGIN_FRESH &&
                               left.root != right.root &&
                               !(scope->is_joined[left.root] && scope->is_joined[right.root]);
    return !are_two_allocations && sites_may_meet(&scope->graph, first, second);
}

/* A load was taken to give what memory holds now. That is wrong if the scope may store there. */
static bool withdraw_assumptions(TaskScope *scope)
{
    bool has_withdrawn = false;
    for (int i = 0; i < (int)scope->sites->len; i++) {
        const AccessSite *load = site_at(scope->sites, i);
        if (!load->value || !instance_facts(scope->instance, load->value)->is_assumed_stable)
            continue;
        for (int j = 0; j < (int)scope->sites->len; j++) {
            const AccessSite *store = site_at(scope->sites, j);
            if (store->is_write && task_scope_may_meet(scope, load, store)) {
                has_withdrawn |= g_hash_table_add(scope->unstable, GINT_TO_POINTER(load->value));
                break;
            }
        }
    }
    return has_withdrawn;
}

static bool settle_sites(TaskScope *scope, Binding *binding, bool runs_once)
{
    for (int restarts = 0; restarts < MAX_RESTARTS; restarts++) {
        g_clear_pointer(&scope->instance, instance_free);
        g_clear_pointer(&scope->sites, g_array_unref);
        scope->instance = instance_new(&scope->graph, scope->loop, binding, scope->unstable);
        if (runs_once)
            scope->instance->trips[scope->loop] = (Trips){.is_known = true,
                                                          .is_counted = true,
                                                          .divisor = 1,
                                                          .exit_block = NO_BLOCK,
                                                          .early_exit = NO_BLOCK};
        scope->sites = sites_collect(scope->instance, &(LoopStatement){0});
        if (scope->sites->len > MAX_SITES)
            return false;
        if (!withdraw_assumptions(scope))
            return true;
    }
    return false;
}

static bool has_irreducible_loop(const TaskScope *scope)
{
    for (int loop = 0; loop < scope->forest.loop_count; loop++)
        if (scope->forest.loops[loop].irreducible &&
            loop_contains(&scope->forest, scope->loop, scope->forest.loops[loop].header))
            return true;
    return false;
}

TaskScope *task_scope_new(const Graph *graph, Binding *binding, const bool *is_marked)
{
    const InlinedCfg *inlined = graph->inlined;
    int start = find_start(inlined, is_marked);
    if (start <= 0)
        return NULL;
    g_autoptr(TaskScope) scope = g_new(TaskScope, 1);
    *scope = (TaskScope){.graph = *graph,
                         .inlined = *inlined,
                         .forest = *inlined->forest,
                         .loop = inlined->forest->loop_of[start],
                         .unstable = g_hash_table_new(NULL, NULL)};
    LoopForest *forest = scope->inlined.forest = &scope->forest;
    scope->graph.inlined = &scope->inlined;
    forest->loop_of = g_memdup2(forest->loop_of, inlined->block_count * sizeof(int));
    bool runs_once = !is_header(forest, start);
    if (runs_once)
        scope->loop = add_loop(forest, inlined->block_count, start, is_marked);
    else
        forest->loops = g_memdup2(forest->loops, forest->loop_count * sizeof(Loop));
    find_joined_allocations(scope);
    return !has_irreducible_loop(scope) && settle_sites(scope, binding, runs_once)
               ? g_steal_pointer(&scope)
               : NULL;
}

void task_scope_free(TaskScope *scope)
{
    if (!scope)
        return;
    instance_free(scope->instance);
    g_clear_pointer(&scope->sites, g_array_unref);
    g_hash_table_unref(scope->unstable);
    g_free(scope->is_joined);
    g_free(scope->forest.loop_of);
    g_free(scope->forest.loops);
    g_free(scope);
}
