/* Builds the SSA graph by running the inlined CFG's micro-operations symbolically. Each pass
 * assumes a set of header phis, promoted slots and demotions, and passes repeat until one finds
 * just what it assumed.
 *
 * Needs one entering edge and one back edge for each loop. A function that is too large, or that
 * does not converge, gets a `problem` and no values. */
#include "static/ir/abi.h"
#include "static/ssa/builder.h"
#include "static/ssa/verifier.h"

enum { MAX_PASSES = 24, MAX_BLOCKS = 12000, MAX_VALUES = 1000000 };

static ValueId argument_value(Builder *builder, Argument argument)
{
    switch (argument.kind) {
    case ARGUMENT_LOCATION:
        return argument.location >= LOCATION_TEMPORARY
                   ? builder->temporaries[argument.location - LOCATION_TEMPORARY]
                   : builder_read(builder, argument.location);
    case ARGUMENT_CONSTANT:
        return builder_constant(builder, argument.value);
    case ARGUMENT_IMAGE_ADDRESS:
        return builder_image_address(builder, inlined_binary(builder->inlined, builder->block),
                                     argument.value);
    default:
        return NO_VALUE;
    }
}

/* Alignment and alloca move the stack pointer by an unknown amount; offsets start afresh there. */
static void anchor_stack(Builder *builder, ValueId stack_pointer)
{
    Graph *graph = builder->graph;
    int64_t offset;
    StackAnchor anchor = {.base = graph_split_offset(graph, stack_pointer, &offset),
                          .context = builder->inlined->blocks[builder->block].context};
    if (graph_anchor(graph, anchor.base))
        return;
    anchor.anchor = graph_code_address(graph, builder->block, builder->instruction).address;
    if (anchor.base != NO_VALUE)
        g_array_append_val(graph->anchors, anchor);
}

static void write_location(Builder *builder, int location, ValueId value)
{
    if (location >= LOCATION_TEMPORARY)
        builder->temporaries[location - LOCATION_TEMPORARY] = value;
    else
        builder_write(builder, location, value);
    if (location == abi.stack_pointer)
        anchor_stack(builder, value);
}

static ValueId lane_address(Builder *builder, ValueId base, ValueId indices)
{
    ValueId offset = builder_append(builder, builder_place(builder, scalar_operation(OP_OTHER, 4),
                                                           indices, NO_VALUE, NO_VALUE));
    return builder_operate(builder, scalar_operation(OP_ADD, 8), base, offset, NO_VALUE);
}

static bool saves_register(Builder *builder, const MicroOp *store, ValueId value)
{
    const InlinedCfg *inlined = builder->inlined;
    int entry = inlined->contexts[inlined->blocks[builder->block].context].entry;
    if (store->size != 8 ||
        inlined->forest->loop_of[builder->block] != inlined->forest->loop_of[entry])
        return false;
    int64_t offset, stack_offset;
    ValueId base =
        graph_split_offset(builder->graph, argument_value(builder, store->arguments[0]), &offset);
    ValueId stack =
        graph_split_offset(builder->graph, builder_read(builder, abi.stack_pointer), &stack_offset);
    if (base != stack || offset > stack_offset || offset < stack_offset - 8)
        return false;
    for (int location = 0; location < LOCATION_GENERAL_COUNT; location++)
        if (abi.preserved >> location & 1 &&
            builder_read_at_exit(builder, location, entry) == value)
            return true;
    return false;
}

/* Whether the upper half of a dividend only widens the lower. */
static bool is_extension(const Builder *builder, ValueId upper)
{
    Opcode opcode = builder_value(builder, upper)->op.opcode;
    return !upper || opcode == OP_CONSTANT || opcode == OP_SHIFT_RIGHT_SIGNED;
}

static ValueId run_operation(Builder *builder, const MicroOp *micro)
{
    Operation op = operation_of(micro);
    Operation load_run = {.opcode = OP_LOAD}, store_run = {.opcode = OP_STORE};
    ValueId first = argument_value(builder, micro->arguments[0]);
    ValueId second = argument_value(builder, micro->arguments[1]);
    ValueId third = argument_value(builder, micro->arguments[2]);
    switch (micro->opcode) {
    case OP_LOAD:
        return builder_load(builder, op, first, second);
    case OP_STORE:
        builder_store(builder, op, first, second, third);
        if (saves_register(builder, micro, second))
            builder_note_saved_register(builder, first);
        return NO_VALUE;
    case OP_GATHER:
        op.opcode = OP_LOAD;
        return builder_load(builder, op, lane_address(builder, first, second), third);
    case OP_SCATTER:
        op.opcode = OP_STORE;
        builder_store(builder, op, lane_address(builder, first, third), second, third);
        return NO_VALUE;
    case OP_COPY_MEMORY:
        builder_store(builder, store_run, first, builder_load(builder, load_run, second, third),
                      third);
        return NO_VALUE;
    case OP_FILL_MEMORY:
        builder_store(builder, store_run, first, builder_fill(builder, second, op.lane), third);
        return NO_VALUE;
    case OP_ORDERED:
    case OP_UNKNOWN:
        return builder_append(
            builder, builder_place(builder, scalar_operation(op.opcode, 64), first, second, third));
    case OP_DIV_SIGNED:
    case OP_DIV_UNSIGNED:
    case OP_REM_SIGNED:
    case OP_REM_UNSIGNED:
        if (!is_extension(builder, third))
            op.opcode = OP_OTHER;
        return op.opcode == OP_OTHER
                   ? builder_append(builder, builder_place(builder, op, first, second, third))
                   : builder_operate(builder, op, first, second, NO_VALUE);
    case OP_SHUFFLE:
    case OP_OTHER: /* these do not say what they do, so no two are known to be equal */
        return builder_append(builder, builder_place(builder, op, first, second, third));
    default:
        return builder_operate(builder, op, first, second, third);
    }
}

static void run_instruction(Builder *builder, const Instruction *instruction)
{
    for (int i = 0; i < instruction->op_count; i++) {
        const MicroOp *micro = &instruction->ops[i];
        ValueId first_new = (ValueId)builder->graph->values->len;
        ValueId result = run_operation(builder, micro);
        if (result == NO_VALUE)
            continue;
        Value *value = builder_value(builder, result);
        bool is_computed =
            value->op.opcode == micro->opcode ||
            (result >= first_new && value->op.opcode != OP_CONSTANT && !value->is_listed);
        if (is_computed && value->latency == LATENCY_FREE)
            value->latency = micro->latency;
        if (micro->result != LOCATION_NONE)
            write_location(builder, micro->result, result);
    }
}

static void move_stack(Builder *builder, int bytes)
{
    ValueId moved = builder_offset(builder, builder_read(builder, abi.stack_pointer), bytes);
    builder_write(builder, abi.stack_pointer, moved);
}

static uint64_t version_on_entry(const Builder *builder, int block)
{
    const FlowGraph *from = &builder->inlined->predecessors;
    uint64_t version = 0;
    for (int edge = from->first[block]; edge < from->first[block + 1]; edge++) {
        uint64_t arriving = builder->version_at_exit[from->targets[edge]];
        if (arriving == 0 || (version && version != arriving))
            return (uint64_t)(block + 1) << 32;
        version = arriving;
    }
    return version ? version : 1;
}

static void run_block(Builder *builder, int index)
{
    const InlinedBlock *block = &builder->inlined->blocks[index];
    const InlinedContext *context = &builder->inlined->contexts[block->context];
    int pushed = block->context == 0 || context->is_tail_call ? 0 : abi.return_address_bytes;
    builder->block = index;
    builder->instruction = -1;
    builder->memory_version = version_on_entry(builder, index);
    /* A dead register often still holds the start of an array, which gives a trip count. */
    for (int location = 0; location < LOCATION_GENERAL_COUNT; location++)
        builder_read(builder, location);
    anchor_stack(builder, builder_read(builder, abi.stack_pointer));
    if (index == context->entry) {
        move_stack(builder, -pushed);
        builder->graph->entry_stack[block->context] = builder_read(builder, abi.stack_pointer);
    }
    for (int i = 0; block->code && i < block->code->instruction_count; i++) {
        builder->instruction = i;
        run_instruction(builder, &block->code->instructions[i]);
    }
    bool decides = block->ending == ENDS_IN_BRANCH || block->ending == ENDS_IN_DISPATCH ||
                   (block->ending == ENDS_IN_CALL && block->call_kind == CALL_INDIRECT);
    if (decides && block->code && builder->instruction >= 0) {
        Argument decider = {ARGUMENT_LOCATION,
                            block->code->instructions[builder->instruction].decider, 0};
        bool is_named = decider.location < LOCATION_LIMIT;
        builder->graph->blocks[index].decider =
            is_named ? argument_value(builder, decider) : builder->graph->undefined;
    }
    if (block->ending == ENDS_IN_CALL)
        builder_call(builder);
    else if (block->ending == ENDS_IN_RETURN && block->context == 0)
        builder_return(builder);
    else if (block->ending == ENDS_IN_RETURN)
        move_stack(builder, pushed);
    builder->version_at_exit[index] = builder->memory_version;
}

static void run_pass(Builder *builder)
{
    Graph *graph = builder->graph;
    const LoopForest *forest = builder->inlined->forest;
    GArray *emptied[] = {graph->values, graph->pool, graph->definitions, graph->slot_accesses,
                         graph->anchors};
    for (size_t i = 0; i < G_N_ELEMENTS(emptied); i++)
        g_array_set_size(emptied[i], 0);
    for (guint i = 0; i < graph->slots->len; i++)
        g_array_index(graph->slots, PromotedSlot, i).base = -1;
    memset(builder->version_at_exit, 0, builder->inlined->block_count * sizeof(uint64_t));
    g_hash_table_remove_all(builder->known_values);
    builder_forget_variables(builder);
    builder->needs_another_pass = false;
    builder_append(builder, (Value){.op = {.opcode = OP_OTHER}, .instruction = -1});
    graph->undefined =
        builder_append(builder, (Value){.op = scalar_operation(OP_OTHER, 64), .instruction = -1});
    for (size_t i = 0; i < G_N_ELEMENTS(builder->temporaries); i++)
        builder->temporaries[i] = graph->undefined;
    for (int i = 0; i < forest->order_count && graph->values->len < MAX_VALUES; i++)
        run_block(builder, forest->order[i]);
    if (graph->values->len >= MAX_VALUES)
        graph->problem = "its function is too large to analyse";
    else
        builder_close_headers(builder);
}

static void build(Graph *graph, const GArray *demoted)
{
    const InlinedCfg *inlined = graph->inlined;
    g_autoptr(GArray) tables = g_array_new(false, true, sizeof(VariableTable));
    g_autoptr(GArray) open_headers = g_array_new(false, false, sizeof(OpenHeader));
    g_autoptr(GArray) all_demoted = g_array_new(false, false, sizeof(Span));
    g_autoptr(GArray) escapes = g_array_new(false, false, sizeof(Span));
    g_autoptr(GHashTable) varying = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) known_values = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) described = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) frames = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autofree uint64_t *versions = g_new(uint64_t, inlined->block_count);
    Builder builder = {
        .graph = graph,
        .inlined = inlined,
        .tables = tables,
        .open_headers = open_headers,
        .varying = varying,
        .known_values = known_values,
        .frames = frames,
        .demoted = all_demoted,
        .escapes = escapes,
        .described = described,
        .version_at_exit = versions,
    };
    for (int i = 0; i <= inlined->context_count; i++)
        g_ptr_array_add(frames, g_array_new(false, false, sizeof(int)));
    if (demoted)
        g_array_append_vals(all_demoted, demoted->data, demoted->len);
    int passes = 0;
    do {
        run_pass(&builder);
        if (!builder.needs_another_pass && !graph->problem)
            builder_find_demotions(&builder);
        if (builder.needs_another_pass && ++passes == MAX_PASSES)
            graph->problem = "its function's variables are too entangled to analyse";
    } while (builder.needs_another_pass && !graph->problem);
    if (!graph->problem) {
        builder_list_definitions(&builder);
        graph_finish(graph);
    }
    builder_forget_variables(&builder);
}

Graph *graph_new(const Cfg *root, const InliningRequest *request, const GArray *demoted)
{
    Graph *graph = g_rc_box_new0(Graph);
    graph->inlined = inlined_cfg_new(root, request);
    graph->values = g_array_new(false, false, sizeof(Value));
    graph->pool = g_array_new(false, false, sizeof(ValueId));
    graph->slots = g_array_new(false, false, sizeof(PromotedSlot));
    graph->slot_accesses = g_array_new(false, false, sizeof(SlotAccess));
    graph->definitions = g_array_new(false, false, sizeof(Definition));
    graph->stack_objects = g_array_new(false, false, sizeof(StackObject));
    graph->anchors = g_array_new(false, false, sizeof(StackAnchor));
    graph->blocks = g_new0(GraphBlock, graph->inlined->block_count);
    graph->entry_stack = g_new0(ValueId, graph->inlined->context_count);
    graph->problem = root->problem;
    if (graph->inlined->block_count > MAX_BLOCKS)
        graph->problem = "its function is too large to analyse";
    if (!graph->problem)
        build(graph, demoted);
    char *flaw = g_getenv(VERIFY_SSA_VARIABLE) ? graph_flaw(graph) : NULL;
    if (flaw)
        g_error("the SSA form of %s is broken at %s", root->symbol->name, flaw);
    return graph;
}
