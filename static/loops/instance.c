/* Specialises a loop to a sample's values. One forward pass over its blocks prunes the edges whose
 * conditions fold to constants, as in conditional constant propagation. The induction variables are
 * found next, and trip counts on demand.
 *
 * Needs the SSA graph, and takes a Binding if there is one. Error paths count as dead. */
#include "static/loops/instance.h"

bool instance_block_is_live(const Instance *instance, int block)
{
    const LoopForest *forest = instance->forest;
    if (!loop_contains(forest, instance->loop, block))
        return !instance->inlined->blocks[block].is_error;
    return instance->is_live[forest->position[block] - forest->loops[instance->loop].begin];
}

/* The case of a jump table that a run-time address leads to, or NO_BLOCK. */
static int case_at(const Instance *instance, int block, uint64_t target)
{
    const FlowGraph *flow = &instance->inlined->flow;
    for (int edge = flow->first[block]; instance->binding && edge < flow->first[block + 1];
         edge++) {
        CodeAddress entry = inlined_entry_address(instance->inlined, flow->targets[edge]);
        uint64_t bias;
        if (memory_bias(binding_memory(instance->binding), entry.binary, &bias) &&
            entry.address + bias == target)
            return flow->targets[edge];
    }
    return NO_BLOCK;
}

static bool dispatch_reaches(Instance *instance, int from, int to)
{
    Linear target = instance_form(instance, instance->graph->blocks[from].decider, from);
    int chosen = target.count ? NO_BLOCK : case_at(instance, from, target.constant);
    return chosen == NO_BLOCK || to == chosen;
}

bool instance_edge_is_live(Instance *instance, int from, int to)
{
    const InlinedCfg *inlined = instance->inlined;
    if (!instance_block_is_live(instance, from) || inlined->blocks[to].is_error)
        return false;
    if (!loop_contains(instance->forest, instance->loop, from))
        return true;
    if (inlined->blocks[from].ending == ENDS_IN_DISPATCH)
        return dispatch_reaches(instance, from, to);
    if (inlined->blocks[from].ending != ENDS_IN_BRANCH)
        return true;
    const int *successors = &inlined->flow.targets[inlined->flow.first[from]];
    if (inlined->blocks[successors[0]].is_error || inlined->blocks[successors[1]].is_error)
        return true;
    Linear condition = instance_form(instance, instance->graph->blocks[from].decider, from);
    return condition.count > 0 || successors[condition.constant == 0] == to;
}

bool instance_arm_is_live(Instance *instance, ValueId phi, int index)
{
    const FlowGraph *from = &instance->inlined->predecessors;
    int block = graph_value(instance->graph, phi)->block;
    return phi_argument(instance->graph, phi, index) != instance->graph->undefined &&
           instance_edge_is_live(instance, from->targets[from->first[block] + index], block);
}

/* Whether the latch can be reached from the header along live edges that avoid a block. */
static bool can_avoid(Instance *instance, int loop, int avoided)
{
    const Loop *extent = &instance->forest->loops[loop];
    const FlowGraph *flow = &instance->inlined->flow;
    int position = instance->forest->position[avoided];
    for (int i = extent->begin; i < position; i++) {
        int block = instance->forest->order[i];
        for (int edge = flow->first[block]; edge < flow->first[block + 1]; edge++) {
            int target = flow->targets[edge];
            if (instance->forest->position[target] > position &&
                loop_contains(instance->forest, loop, target) &&
                instance_edge_is_live(instance, block, target))
                return true;
        }
    }
    return false;
}

bool instance_always_runs(Instance *instance, int block, int loop)
{
    const LoopForest *forest = instance->forest;
    if (!loop_contains(forest, loop, block))
        return false;
    for (int around = forest->loop_of[block];; around = forest->loops[around].parent) {
        if (!node_dominates(forest, block, inlined_latch(instance->inlined, around)) &&
            can_avoid(instance, around, block))
            return false;
        if (around == loop)
            return true;
        block = forest->loops[around].header;
    }
}

bool instance_block_reaches(Instance *instance, int from, int to)
{
    const LoopForest *forest = instance->forest;
    const FlowGraph *flow = &instance->inlined->flow;
    int first = forest->position[from], last = forest->position[to];
    if (last < first || node_dominates(forest, from, to))
        return last >= first;
    g_autofree bool *is_reached = g_new0(bool, last - first + 1);
    is_reached[0] = true;
    for (int i = first; i < last; i++) {
        int block = forest->order[i];
        for (int edge = flow->first[block]; is_reached[i - first] && edge < flow->first[block + 1];
             edge++) {
            int position = forest->position[flow->targets[edge]];
            if (position > i && position <= last &&
                instance_edge_is_live(instance, block, flow->targets[edge]))
                is_reached[position - first] = true;
        }
    }
    return is_reached[last - first];
}

static void find_live_blocks(Instance *instance)
{
    const Loop *extent = &instance->forest->loops[instance->loop];
    const FlowGraph *flow = &instance->inlined->flow;
    instance->is_live[0] = true;
    for (int i = extent->begin; i < extent->end; i++) {
        int block = instance->forest->order[i];
        instance->settled = i;
        for (int edge = flow->first[block]; edge < flow->first[block + 1]; edge++) {
            int position = instance->forest->position[flow->targets[edge]];
            if (position > i && position < extent->end &&
                instance_edge_is_live(instance, block, flow->targets[edge]))
                instance->is_live[position - extent->begin] = true;
        }
    }
    instance->settled = extent->end;
}

/* An outer counter may be an inner one's last value, and an inner bound may need the outer counter.
 * So the counters come first, from the inside out, and only then the bounds. */
static void find_inductions(Instance *instance)
{
    for (ValueId id = instance->values.end - 1; id >= instance->values.begin; id--) {
        const Value *value = graph_value(instance->graph, id);
        if (value->is_live && value->op.size <= 8 &&
            graph_phi_loop(instance->graph, id) != NO_LOOP &&
            instance_block_is_live(instance, value->block))
            instance_induction(instance, id);
    }
    memset(instance->trips, 0, instance->forest->loop_count * sizeof(Trips));
    instance->has_inductions = true;
}

Instance *instance_new(const Graph *graph, int loop, Binding *binding, GHashTable *unstable)
{
    const LoopForest *forest = graph->inlined->forest;
    IndexRange values = graph_loop_values(graph, loop);
    Instance *instance = g_new(Instance, 1);
    *instance = (Instance){
        .graph = graph,
        .inlined = graph->inlined,
        .forest = forest,
        .loop = loop,
        .values = values,
        .binding = binding,
        .unstable = unstable,
        .sampled_iteration = -1,
        .facts = g_new0(ValueFacts, values.end - values.begin + 1),
        .is_live = g_new0(bool, forest->loops[loop].end - forest->loops[loop].begin),
        .outer_forms = g_hash_table_new(NULL, NULL),
        .inductions = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .stable_loads = g_hash_table_new(NULL, NULL),
        .trips = g_new0(Trips, forest->loop_count),
        .allocations = g_ptr_array_new_with_free_func(g_free),
    };
    find_live_blocks(instance);
    find_inductions(instance);
    if (binding)
        instance_rewind(instance);
    return instance;
}

void instance_free(Instance *instance)
{
    if (!instance)
        return;
    g_free(instance->facts);
    g_free(instance->is_live);
    g_hash_table_unref(instance->outer_forms);
    g_hash_table_unref(instance->inductions);
    g_hash_table_unref(instance->stable_loads);
    g_free(instance->trips);
    g_ptr_array_unref(instance->allocations);
    g_free(instance);
}
