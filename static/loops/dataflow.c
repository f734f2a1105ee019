/* Two marking passes over a loop's values: backwards from its stores, branches and live-out values,
 * to find those that are needed; and forwards to a fixed point, to find those that vary by
 * iteration or with data. Edges that the Instance has pruned are not followed. */
#include "static/loops/dataflow.h"

bool dataflow_is_ordered(const Dataflow *dataflow, ValueId id)
{
    const Value *value = graph_value(dataflow->instance->graph, id);
    if (value->op.opcode != OP_CALL)
        return value->op.opcode == OP_ORDERED;
    const LibraryRoutine *routine =
        dataflow->instance->inlined->blocks[value->block].call->callee.routine;
    return routine && routine->kind > ROUTINE_RELEASE;
}

ValueId dataflow_argument(const Dataflow *dataflow, ValueId id, int index)
{
    Instance *instance = dataflow->instance;
    const Value *value = graph_value(instance->graph, id);
    int count;
    ValueId argument = value_arguments(instance->graph, value, &count)[index];
    if (value->op.opcode == OP_PHI)
        return instance_arm_is_live(instance, id, index) ? argument : NO_VALUE;
    return argument_is_assumed(value, index) ? NO_VALUE : argument;
}

bool dataflow_branches(const Dataflow *dataflow, int block)
{
    const FlowGraph *flow = &dataflow->instance->inlined->flow;
    int live = 0;
    for (int edge = flow->first[block]; edge < flow->first[block + 1] && live < 2; edge++)
        live += instance_edge_is_live(dataflow->instance, block, flow->targets[edge]);
    return live > 1;
}

ValueId dataflow_merge_condition(const Dataflow *dataflow, int block)
{
    int above = dataflow->instance->forest->dominator[block];
    return dataflow->instance->graph->blocks[above].decider;
}

static bool is_read_after(const Instance *instance, ValueId id)
{
    const FlowGraph *users = &instance->graph->users;
    for (int edge = users->first[id]; edge < users->first[id + 1]; edge++) {
        ValueId user = users->targets[edge];
        if (!range_contains(instance->values, user) &&
            !instance->inlined->blocks[graph_value(instance->graph, user)->block].is_error)
            return true;
    }
    return false;
}

static void list_roots(Dataflow *dataflow, GArray *pending)
{
    Instance *instance = dataflow->instance;
    const Loop *extent = &instance->forest->loops[instance->loop];
    for (int i = extent->begin; i < extent->end; i++) {
        int block = instance->forest->order[i];
        const GraphBlock *code = &instance->graph->blocks[block];
        if (!instance_block_is_live(instance, block))
            continue;
        if (range_contains(instance->values, code->decider) &&
            (instance->inlined->blocks[block].ending != ENDS_IN_BRANCH ||
             dataflow_branches(dataflow, block))) {
            g_array_append_val(pending, code->decider);
            dataflow->decides[code->decider - instance->values.begin] = block;
        }
        for (ValueId id = code->values.begin; id < code->values.end; id++) {
            Opcode opcode = graph_value(instance->graph, id)->op.opcode;
            if (is_read_after(instance, id))
                dataflow_mark(dataflow, id, USE_AFTER_LOOP);
            if (opcode == OP_STORE || opcode == OP_UNKNOWN || dataflow_is_ordered(dataflow, id) ||
                dataflow_has(dataflow, id, USE_AFTER_LOOP))
                g_array_append_val(pending, id);
        }
    }
}

static void mark_needed(Dataflow *dataflow)
{
    const Graph *graph = dataflow->instance->graph;
    g_autoptr(GArray) pending = g_array_new(false, false, sizeof(ValueId));
    list_roots(dataflow, pending);
    for (guint next = 0; next < pending->len; next++) {
        ValueId id = g_array_index(pending, ValueId, next);
        if (!range_contains(dataflow->instance->values, id) ||
            dataflow_has(dataflow, id, USE_NEEDED))
            continue;
        dataflow_mark(dataflow, id, USE_NEEDED);
        int count;
        value_arguments(graph, graph_value(graph, id), &count);
        for (int i = 0; i < count; i++) {
            ValueId argument = dataflow_argument(dataflow, id, i);
            g_array_append_val(pending, argument);
        }
    }
}

static unsigned uses_of(const Dataflow *dataflow, ValueId id)
{
    IndexRange values = dataflow->instance->values;
    return range_contains(values, id) ? dataflow->uses[id - values.begin] : 0;
}

static unsigned variation_of(Dataflow *dataflow, ValueId id)
{
    Instance *instance = dataflow->instance;
    const Value *value = graph_value(instance->graph, id);
    const unsigned both = USE_BY_ITERATION | USE_FROM_DATA;
    int header_of = graph_phi_loop(instance->graph, id), count, arms = 0;
    if (header_of == instance->loop) {
        const Induction *induction = instance_induction(instance, id);
        if (!induction->is_induction)
            return both;
        return induction->step.count || induction->step.constant ? USE_BY_ITERATION : 0;
    }
    if (value->op.opcode == OP_INPUT || value->op.opcode == OP_ALLOCATE ||
        dataflow_is_ordered(dataflow, id))
        return both;
    unsigned uses = 0;
    value_arguments(instance->graph, value, &count);
    for (int i = 0; i < count; i++) {
        ValueId argument = dataflow_argument(dataflow, id, i);
        uses |= uses_of(dataflow, argument);
        arms += argument != NO_VALUE;
    }
    if (value->op.opcode == OP_PHI && header_of == NO_LOOP && arms > 1)
        uses |= uses_of(dataflow, dataflow_merge_condition(dataflow, value->block));
    bool is_unstable =
        instance->unstable && g_hash_table_contains(instance->unstable, GINT_TO_POINTER(id));
    if (value->op.opcode == OP_LOAD && (uses & USE_BY_ITERATION || is_unstable))
        return both;
    return uses & both;
}

static void mark_variation(Dataflow *dataflow)
{
    IndexRange values = dataflow->instance->values;
    for (bool changed = true; changed;) {
        changed = false;
        for (ValueId id = values.begin; id < values.end; id++) {
            if (!dataflow_has(dataflow, id, USE_NEEDED))
                continue;
            unsigned added = variation_of(dataflow, id) & ~uses_of(dataflow, id);
            dataflow_mark(dataflow, id, added);
            changed |= added != 0;
        }
    }
}

Dataflow *dataflow_new(Instance *instance)
{
    int count = instance->values.end - instance->values.begin + 1;
    Dataflow *dataflow = g_new(Dataflow, 1);
    *dataflow = (Dataflow){instance, g_new0(uint8_t, count), g_new0(int, count)};
    mark_needed(dataflow);
    mark_variation(dataflow);
    return dataflow;
}

void dataflow_free(Dataflow *dataflow)
{
    if (!dataflow)
        return;
    g_free(dataflow->uses);
    g_free(dataflow->decides);
    g_free(dataflow);
}
