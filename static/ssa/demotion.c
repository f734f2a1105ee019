/* Finds the objects that must stay in memory because they are indexed, and those whose address
 * escapes.
 *
 * Machine code does not say where an object on the stack ends. The debug information does for
 * declared variables; anything else is taken to reach up to the next of those. Spill slots lie
 * below the objects of a frame, so they stay promoted either way. */
#include "static/ir/abi.h"
#include "static/ssa/builder.h"

enum { LARGEST_PLAIN_RECORD = 16, LARGEST_BIAS = 64 };

static void describe_frame(Builder *builder, int block)
{
    Graph *graph = builder->graph;
    int context = builder->inlined->blocks[block].context;
    const Cfg *cfg = builder->inlined->contexts[context].cfg;
    /* A function without loops needs no stack objects: its graph serves only to find the arguments
     * of its calls. */
    if (builder->inlined->forest->loop_count == 0 ||
        !g_hash_table_add(builder->described, (gpointer)cfg))
        return;
    g_autoptr(GArray) variables = debug_frame_variables(cfg->binary, cfg->symbol->address);
    for (guint i = 0; i < variables->len; i++) {
        StackObject object = {.variable = g_array_index(variables, Variable, i)};
        const Variable *variable = &object.variable;
        Location location = location_of_dwarf_register(variable->dwarf_register);
        if (variable->place == PLACE_CFA) {
            object.span =
                (Span){.owner = cfg, .begin = variable->offset + abi.return_address_bytes};
        } else if (variable->place == PLACE_RELATIVE && location < LOCATION_GENERAL_COUNT) {
            int64_t offset;
            ValueId base =
                graph_split_offset(graph, builder_read_at_exit(builder, location, block), &offset);
            if (graph_stack_place(graph, context, base, offset + variable->offset, &object.span) !=
                context)
                continue;
        } else {
            continue;
        }
        object.span.end = object.span.begin + (int64_t)variable->size;
        if (variable->size)
            g_array_append_val(graph->stack_objects, object);
    }
}

static void add_span(Builder *builder, GArray *spans, Span span)
{
    for (guint i = 0; i < spans->len; i++) {
        const Span *known = &g_array_index(spans, Span, i);
        if (spans_overlap(known, &span) && known->begin <= span.begin && known->end >= span.end)
            return;
    }
    g_array_append_val(spans, span);
    for (guint i = 0; i < builder->graph->slots->len; i++)
        builder->needs_another_pass |=
            spans_overlap(&graph_slot(builder->graph, (int)i)->span, &span);
}

/* The pieces of an array that the compiler took apart lie in spill slots. */
static bool is_indexable(const StackObject *object)
{
    const Variable *variable = &object->variable;
    return !variable->is_piece &&
           (variable->kind == VARIABLE_ARRAY || variable->size > LARGEST_PLAIN_RECORD);
}

/* An indexed address may start a little outside its array, so every array of the frame is demoted.
 */
static void mark_stack_object(Builder *builder, GArray *spans, Span place, bool is_indexed)
{
    const GArray *objects = builder->graph->stack_objects;
    const StackObject *holder = graph_stack_object(builder->graph, &place);
    int64_t limit = place.anchor || place.begin >= 0 ? INT64_MAX : 0;
    bool is_near_array = false;
    for (guint i = 0; i < objects->len; i++) {
        const StackObject *object = &g_array_index(objects, StackObject, i);
        if (object->span.owner != place.owner)
            continue;
        if (is_indexed && is_indexable(object))
            add_span(builder, spans, object->span);
        if (object->span.anchor != place.anchor)
            continue;
        if (object->span.begin > place.begin)
            limit = MIN(limit, object->span.begin);
        int64_t reach = MAX((int64_t)object->variable.size, LARGEST_BIAS);
        is_near_array |=
            is_indexed && is_indexable(object) && object->variable.kind == VARIABLE_ARRAY &&
            place.begin >= object->span.begin - reach && place.begin <= object->span.end;
    }
    if (is_near_array)
        return;
    place.end = limit;
    add_span(builder, spans, holder ? holder->span : place);
}

/* The block of a context from which the given block was reached. */
static int block_in_context(const InlinedCfg *inlined, int block, int context)
{
    while (inlined->blocks[block].context != context)
        block = inlined->contexts[inlined->blocks[block].context].call_block;
    return block;
}

static void mark_object(Builder *builder, ValueId address, int block, bool is_indexed)
{
    const Graph *graph = builder->graph;
    Origin origin = graph->origins[address];
    int64_t ends[] = {origin.low, origin.high};
    for (int i = 0; i < 1 + (origin.low != origin.high); i++) {
        Span place;
        if (origin.kind == ORIGIN_STACK) {
            int context = graph_stack_place(graph, builder->inlined->blocks[block].context,
                                            origin.root, ends[i], &place);
            if (context == NO_CONTEXT)
                continue;
            describe_frame(builder, block_in_context(builder->inlined, block, context));
            mark_stack_object(builder, is_indexed ? builder->demoted : builder->escapes, place,
                              is_indexed);
        } else if (origin.kind == ORIGIN_GLOBAL && is_indexed) {
            Binary *binary = graph_origin_binary(graph, origin);
            const Symbol *object = binary_object_at(binary, ends[i]);
            if (object)
                add_span(builder, builder->demoted,
                         (Span){binary, 0, (int64_t)object->address,
                                (int64_t)(object->address + object->size)});
        }
    }
}

static bool is_indexed_access(const Graph *graph, const Value *access)
{
    int64_t offset;
    ValueId address = access->arguments[ACCESS_ADDRESS];
    return access->op.size == 0 ||
           graph_split_offset(graph, address, &offset) != graph->origins[address].root;
}

static void examine(Builder *builder, ValueId id)
{
    const Graph *graph = builder->graph;
    const Value value = *graph_value(graph, id);
    if (value_is_access(&value)) {
        if (is_indexed_access(graph, &value))
            mark_object(builder, value.arguments[ACCESS_ADDRESS], value.block, true);
        mark_object(builder, value.arguments[ACCESS_VALUE], value.block, false);
        return;
    }
    const InlinedBlock *block = &builder->inlined->blocks[value.block];
    bool gives_away = (value.op.opcode == OP_CALL && call_clobbers_memory(block)) ||
                      value.op.opcode == OP_CONCAT ||
                      (value.op.opcode != OP_SUB && graph->origins[id].kind == ORIGIN_MIXED);
    int count;
    value_arguments(graph, &value, &count);
    for (int i = 0; gives_away && i < count; i++)
        mark_object(builder, value_arguments(graph, &value, &count)[i], value.block, false);
}

void builder_find_demotions(Builder *builder)
{
    const Graph *graph = builder->graph;
    const LoopForest *forest = builder->inlined->forest;
    ValueId count = (ValueId)graph->values->len;
    if (forest->loop_count > 0)
        describe_frame(builder, block_in_context(builder->inlined, forest->loops[0].header, 0));
    graph_find_origins(builder->graph);
    for (ValueId id = 1; id < count; id++)
        examine(builder, id);
}
