#include "static/graph.h"

static void graph_clear(void *data)
{
    Graph *graph = data;
    outline_free(graph->outline);
    GArray *arrays[] = {graph->values,   graph->pool,    graph->cells,        graph->cell_accesses,
                        graph->holdings, graph->anchors, graph->stack_objects};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
    g_free(graph->blocks);
    g_free(graph->entry_stack);
    g_free(graph->origins);
    g_free(graph->users.first);
    g_free(graph->users.targets);
}

Graph *graph_hold(const Graph *graph)
{
    return g_rc_box_acquire((Graph *)graph);
}

void graph_free(Graph *graph)
{
    if (graph)
        g_rc_box_release_full(graph, graph_clear);
}

IndexRange graph_loop_values(const Graph *graph, int loop)
{
    const LoopForest *forest = graph->outline->forest;
    int last = forest->order[forest->loops[loop].end - 1];
    return (IndexRange){graph->blocks[forest->loops[loop].header].values.begin,
                        graph->blocks[last].values.end};
}

int graph_phi_loop(const Graph *graph, ValueId id)
{
    const Value *value = graph_value(graph, id);
    const LoopForest *forest = graph->outline->forest;
    if (value->op.opcode != OP_PHI)
        return NO_LOOP;
    int loop = forest->loop_of[value->block];
    return loop != NO_LOOP && forest->loops[loop].header == value->block ? loop : NO_LOOP;
}

bool graph_constant(const Graph *graph, ValueId id, int64_t *constant)
{
    const Value *value = graph_value(graph, id);
    *constant = (int64_t)value->constant;
    return value->op.opcode == OP_CONSTANT;
}

ValueId graph_split_offset(const Graph *graph, ValueId id, int64_t *offset)
{
    const Value *value = graph_value(graph, id);
    if (graph_constant(graph, id, offset))
        return NO_VALUE;
    if (value->op.opcode == OP_ADD && value->op.size == 8 &&
        graph_constant(graph, value->arguments[1], offset))
        return value->arguments[0];
    *offset = 0;
    return id;
}

bool graph_is_minimum(const Graph *graph, ValueId id)
{
    const Value *choice = graph_value(graph, id);
    if (choice->op.opcode != OP_SELECT)
        return false;
    const Value *test = graph_value(graph, choice->arguments[0]);
    bool is_above =
        test->op.condition == CONDITION_ABOVE || test->op.condition == CONDITION_ABOVE_EQUAL;
    bool is_below =
        test->op.condition == CONDITION_BELOW || test->op.condition == CONDITION_BELOW_EQUAL;
    return test->op.opcode == OP_COMPARE && (is_above || is_below) &&
           choice->arguments[1] == test->arguments[is_above] &&
           choice->arguments[2] == test->arguments[is_below];
}

ValueId graph_strip_copies(const Graph *graph, ValueId id)
{
    for (;;) {
        const Value *value = graph_value(graph, id);
        if (value->op.opcode != OP_COPY && value->op.opcode != OP_SIGN_EXTEND)
            return id;
        id = value->arguments[0];
    }
}

CodeAddress graph_code_address(const Graph *graph, int block, int instruction)
{
    const OutlineBlock *outlined = &graph->outline->blocks[block];
    const CfgBlock *code = outlined->code ? outlined->code : outlined->call;
    if (!code || !code->instruction_count)
        return outline_entry_address(graph->outline, block);
    int index = outlined->code ? MAX(instruction, 0) : code->instruction_count - 1;
    return (CodeAddress){outline_binary(graph->outline, block),
                         code->instructions[MIN(index, code->instruction_count - 1)].address};
}

static const StackAnchor *anchor_of(const Graph *graph, ValueId base)
{
    for (guint i = 0; i < graph->anchors->len; i++)
        if (g_array_index(graph->anchors, StackAnchor, i).base == base)
            return &g_array_index(graph->anchors, StackAnchor, i);
    return NULL;
}

int graph_stack_place(const Graph *graph, int context, ValueId base, int64_t offset, Span *span)
{
    const StackAnchor *anchor = anchor_of(graph, base);
    for (; anchor && context != NO_CONTEXT; context = graph->outline->contexts[context].parent) {
        const Cfg *cfg = graph->outline->contexts[context].cfg;
        int64_t entry_offset;
        if (graph_split_offset(graph, graph->entry_stack[context], &entry_offset) == base &&
            (offset < entry_offset || context == 0)) {
            *span = (Span){cfg, 0, offset - entry_offset, offset - entry_offset + 1};
            return context;
        }
        if (anchor->context == context) {
            *span = (Span){cfg, anchor->anchor, offset, offset + 1};
            return context;
        }
    }
    return NO_CONTEXT;
}

const StackObject *graph_stack_object(const Graph *graph, const Span *span)
{
    const StackObject *largest = NULL;
    for (guint i = 0; i < graph->stack_objects->len; i++) {
        const StackObject *object = &g_array_index(graph->stack_objects, StackObject, i);
        if (spans_overlap(&object->span, span) &&
            (!largest || object->variable.size > largest->variable.size))
            largest = object;
    }
    return largest;
}

ValueId graph_strip_lane_moves(const Graph *graph, ValueId id)
{
    for (;;) {
        id = graph_strip_copies(graph, id);
        const Value *value = graph_value(graph, id);
        Opcode opcode = value->op.opcode;
        if (opcode != OP_SHUFFLE && opcode != OP_BROADCAST && opcode != OP_CONCAT &&
            opcode != OP_EXTRACT)
            return id;
        id = value->arguments[opcode == OP_CONCAT];
    }
}
