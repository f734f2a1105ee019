#include "static/ssa/graph.h"

static void graph_clear(void *data)
{
    Graph *graph = data;
    inlined_cfg_free(graph->inlined);
    GArray *arrays[] = {graph->values,        graph->pool,        graph->slots,
                        graph->slot_accesses, graph->definitions, graph->anchors,
                        graph->stack_objects};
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
    const LoopForest *forest = graph->inlined->forest;
    int last = forest->order[forest->loops[loop].end - 1];
    return (IndexRange){graph->blocks[forest->loops[loop].header].values.begin,
                        graph->blocks[last].values.end};
}

int graph_phi_loop(const Graph *graph, ValueId id)
{
    const Value *value = graph_value(graph, id);
    const LoopForest *forest = graph->inlined->forest;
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

bool graph_surely_reads(const Graph *graph, ValueId user, ValueId id)
{
    const Value *value = graph_value(graph, user);
    int count;
    const ValueId *arguments = value_arguments(graph, value, &count);
    for (int i = 0; i < count; i++)
        if (arguments[i] == id && !argument_is_assumed(value, i))
            return !value_is_clobbered(value);
    return false;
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

static bool hands_on(const Graph *graph, int loop, ValueId id, GHashTable *seen, GArray *clobbered)
{
    id = graph_strip_copies(graph, id);
    const Value *value = graph_value(graph, id);
    if (id == graph->undefined || !g_hash_table_add(seen, GINT_TO_POINTER(id)))
        return true;
    if (value_is_clobbered(value))
        g_array_append_val(clobbered, id);
    bool is_handed_on = loop_contains(graph->inlined->forest, loop, value->block) &&
                        (value->op.opcode == OP_PHI || value_is_clobbered(value));
    int first = graph_phi_loop(graph, id) == loop ? PHI_NEXT : 0;
    for (int i = first; is_handed_on && i < value->list.count; i++)
        is_handed_on = hands_on(graph, loop, phi_argument(graph, id, i), seen, clobbered);
    return is_handed_on;
}

GArray *graph_handed_on(const Graph *graph, int loop, ValueId id, ValueId start)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) clobbered = g_array_new(false, false, sizeof(ValueId));
    g_hash_table_add(seen, GINT_TO_POINTER(start));
    return hands_on(graph, loop, id, seen, clobbered) ? g_steal_pointer(&clobbered) : NULL;
}

CodeAddress graph_code_address(const Graph *graph, int block, int instruction)
{
    const InlinedBlock *inlined_block = &graph->inlined->blocks[block];
    const CfgBlock *code = inlined_block->code ? inlined_block->code : inlined_block->call;
    if (!code || !code->instruction_count)
        return inlined_entry_address(graph->inlined, block);
    int index = inlined_block->code ? MAX(instruction, 0) : code->instruction_count - 1;
    return (CodeAddress){inlined_binary(graph->inlined, block),
                         code->instructions[MIN(index, code->instruction_count - 1)].address};
}

const StackAnchor *graph_anchor(const Graph *graph, ValueId base)
{
    for (guint i = 0; i < graph->anchors->len; i++)
        if (g_array_index(graph->anchors, StackAnchor, i).base == base)
            return &g_array_index(graph->anchors, StackAnchor, i);
    return NULL;
}

int graph_stack_place(const Graph *graph, int context, ValueId base, int64_t offset, Span *span)
{
    const StackAnchor *anchor = graph_anchor(graph, base);
    for (; anchor && context != NO_CONTEXT; context = graph->inlined->contexts[context].parent) {
        const Cfg *cfg = graph->inlined->contexts[context].cfg;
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

void graph_become_copy(Graph *graph, ValueId id, ValueId original)
{
    Value *value = &g_array_index(graph->values, Value, id);
    *value = (Value){.op = {.opcode = OP_COPY, .size = value->op.size, .lane = value->op.size},
                     .block = value->block,
                     .instruction = -1,
                     .arguments = {original}};
}
