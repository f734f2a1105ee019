/* Models the calls that were not inlined. A library routine gets the loads and stores that its
 * table entry lists. Any other call may read every argument register, and may read and write every
 * slot whose address has escaped. */
#include "static/ir/abi.h"
#include "static/ir/format_string.h"
#include "static/ssa/builder.h"

#include <string.h>

enum { LARGEST_PLAIN_ACCESS = 64 };

/* Routines that a reduction or a recurrence may run through. */
static const struct {
    const char *name;
    Opcode opcode;
    int size;
} operations[] = {
    {"fmin", OP_FLOAT_MIN, 8},    {"fminf", OP_FLOAT_MIN, 4},    {"fmax", OP_FLOAT_MAX, 8},
    {"fmaxf", OP_FLOAT_MAX, 4},   {"sqrt", OP_FLOAT_SQRT, 8},    {"sqrtf", OP_FLOAT_SQRT, 4},
    {"fma", OP_FLOAT_MUL_ADD, 8}, {"fmaf", OP_FLOAT_MUL_ADD, 4},
};

bool call_clobbers_memory(const InlinedBlock *block)
{
    if (block->ending != ENDS_IN_CALL)
        return false;
    const LibraryRoutine *routine = block->call->callee.routine;
    return !routine || routine->kind == ROUTINE_IO || routine->kind == ROUTINE_SYNCHRONISE;
}

static Value here(const Builder *builder, Opcode opcode)
{
    return builder_place(builder, scalar_operation(opcode, 8), NO_VALUE, NO_VALUE, NO_VALUE);
}

static void list_registers(Builder *builder, const uint8_t *registers, int count, GArray *values)
{
    for (int i = 0; i < count; i++) {
        ValueId value = builder_read(builder, registers[i]);
        g_array_append_val(values, value);
    }
}

typedef enum { MENTION_NONE, MENTION_READ, MENTION_WRITE } RegisterUse;

/* OP_EXTRACT is no read here, since a write to part of a register uses it to keep the rest. */
static RegisterUse mention_in(const Instruction *instruction, int location)
{
    for (const MicroOp *op = instruction->ops; op < instruction->ops + instruction->op_count;
         op++) {
        for (const Argument *read = op->arguments; read < op->arguments + 3; read++)
            if (read->kind == ARGUMENT_LOCATION && read->location == location &&
                op->opcode != OP_EXTRACT)
                return MENTION_READ;
        if (op->result == location)
            return MENTION_WRITE;
    }
    return MENTION_NONE;
}

/* Whether a function may read a register before it, or a call, writes it. */
static bool takes_argument(const Cfg *cfg, int location)
{
    g_autofree bool *is_reached = g_new0(bool, cfg->block_count);
    is_reached[0] = true;
    for (int i = 0; i < cfg->forest->order_count; i++) {
        int node = cfg->forest->order[i];
        const CfgBlock *code = &cfg->blocks[node];
        RegisterUse first = is_reached[node] ? MENTION_NONE : MENTION_WRITE;
        for (int j = 0; j < code->instruction_count && first == MENTION_NONE; j++)
            first = mention_in(&code->instructions[j], location);
        if (first == MENTION_READ)
            return true;
        for (int edge = cfg->flow.first[node]; edge < cfg->flow.first[node + 1]; edge++)
            is_reached[cfg->flow.targets[edge]] |=
                first == MENTION_NONE && code->end != BLOCK_CALLS;
    }
    return false;
}

/* A register that is written and not read again before a call is an argument of that call. */
static bool is_passed(const InlinedBlock *block, int location)
{
    RegisterUse last = MENTION_NONE;
    for (int i = block->call->instruction_count - 1; i >= 0 && last == MENTION_NONE; i--)
        last = mention_in(&block->call->instructions[i], location);
    return last == MENTION_WRITE || (block->callee && takes_argument(block->callee, location));
}

/* A bit for each of the listed arguments that a call surely reads. */
static uint64_t sure_reads(const InlinedBlock *block, guint count)
{
    const LibraryRoutine *routine = block->call->callee.routine;
    if (routine ? routine->kind < ROUTINE_IO : block->call_kind == CALL_RECURSIVE)
        return (UINT64_C(1) << count) - 1;
    uint64_t reads = 0;
    for (int i = 0; !routine && i < ABI_INTEGER_ARGUMENTS + ABI_FLOAT_ARGUMENTS; i++)
        reads |= (uint64_t)is_passed(block, i < ABI_INTEGER_ARGUMENTS
                                                ? abi.integer_arguments[i]
                                                : abi.float_arguments[i - ABI_INTEGER_ARGUMENTS])
                 << i;
    return reads;
}

static void list_arguments(Builder *builder, const InlinedBlock *block, GArray *values)
{
    const LibraryRoutine *routine = block->call->callee.routine;
    if (block->call_kind == CALL_RECURSIVE) {
        const Cfg *callee = builder->inlined->contexts[block->recursion_target].cfg;
        for (int i = 0; i < ABI_INTEGER_ARGUMENTS; i++)
            list_registers(builder, &abi.integer_arguments[i],
                           takes_argument(callee, abi.integer_arguments[i]), values);
        for (int i = 0; i < ABI_FLOAT_ARGUMENTS; i++)
            list_registers(builder, &abi.float_arguments[i],
                           takes_argument(callee, abi.float_arguments[i]), values);
        return;
    }
    list_registers(builder, abi.integer_arguments,
                   routine ? routine->integer_arguments : ABI_INTEGER_ARGUMENTS, values);
    list_registers(builder, abi.float_arguments,
                   routine ? routine->float_arguments : ABI_FLOAT_ARGUMENTS, values);
    for (int offset = 0; routine && offset < routine->stack_argument_bytes; offset += 8) {
        ValueId address = builder_offset(builder, builder_read(builder, abi.stack_pointer), offset);
        ValueId value = builder_load(builder, scalar_operation(OP_LOAD, 8), address, NO_VALUE);
        g_array_append_val(values, value);
    }
}

static ValueId access_of(Builder *builder, const RoutineEffect *effect, Opcode opcode,
                         ValueId stored)
{
    ValueId address = builder_read(builder, abi.integer_arguments[effect->pointer]);
    int64_t bytes;
    if (graph_constant(builder->graph, address, &bytes) && bytes == 0)
        return NO_VALUE;
    ValueId extent = effect->bytes ? builder_constant(builder, effect->bytes) : NO_VALUE;
    if (extent && effect->count != ROUTINE_NO_ARGUMENT)
        extent = builder_operate(builder, scalar_operation(OP_MUL, 8),
                                 builder_read(builder, abi.integer_arguments[effect->count]),
                                 extent, NO_VALUE);
    Operation op = {.opcode = opcode};
    if (extent && graph_constant(builder->graph, extent, &bytes) && bytes > 0 &&
        bytes <= LARGEST_PLAIN_ACCESS) {
        op = scalar_operation(opcode, (int)bytes);
        extent = NO_VALUE;
    }
    if (opcode == OP_LOAD)
        return builder_load(builder, op, address, extent);
    if (graph_constant(builder->graph, stored, &bytes) ||
        builder_value(builder, stored)->op.opcode == OP_BROADCAST) {
        builder_store(builder, op, address, stored, extent);
        return NO_VALUE;
    }
    Value content = here(builder, OP_OTHER);
    content.op.size = LARGEST_PLAIN_ACCESS;
    content.arguments[0] = stored;
    builder_store(builder, op, address, builder_append(builder, content), extent);
    return NO_VALUE;
}

static bool read_format(const Builder *builder, ValueId pointer, FormatArguments *taken)
{
    int64_t address;
    ValueId base = graph_split_offset(builder->graph, pointer, &address);
    if (base && graph_value(builder->graph, base)->op.opcode != OP_IMAGE)
        return false;
    Binary *binary =
        base ? graph_value(builder->graph, base)->image : inlined_binary(builder->inlined, 0);
    size_t available = 0;
    const char *text = (const char *)binary_bytes(binary, address, &available);
    return binary_is_read_only(binary, address) && format_string_parse(text, available, taken);
}

static void list_formatted(Builder *builder, const LibraryRoutine *routine, GArray *values)
{
    int first = routine->integer_arguments;
    FormatArguments taken;
    if (!read_format(builder, g_array_index(values, ValueId, first - 1), &taken) ||
        first + taken.integers > ABI_INTEGER_ARGUMENTS || taken.floats > ABI_FLOAT_ARGUMENTS) {
        builder_append(builder, here(builder, OP_UNKNOWN));
        return;
    }
    list_registers(builder, &abi.integer_arguments[first], taken.integers, values);
    list_registers(builder, abi.float_arguments, taken.floats, values);
    for (int i = 0; i < taken.integers; i++) {
        RoutineEffect string = {.pointer = (int8_t)(first + i), .count = ROUTINE_NO_ARGUMENT};
        ValueId text = taken.strings >> i & 1 ? access_of(builder, &string, OP_LOAD, NO_VALUE) : 0;
        g_array_append_val(values, text);
    }
}

static ValueId as_operation(Builder *builder, const LibraryRoutine *routine,
                            const GArray *arguments)
{
    for (size_t i = 0; i < G_N_ELEMENTS(operations); i++) {
        if (strcmp(routine->name, operations[i].name) != 0)
            continue;
        ValueId given[3] = {0};
        memcpy(given, arguments->data, MIN(arguments->len, 3) * sizeof *given);
        ValueId result =
            builder_operate(builder, scalar_operation(operations[i].opcode, operations[i].size),
                            given[0], given[1], given[2]);
        builder_value(builder, result)->latency = LATENCY_FLOAT_SQRT_64;
        return result;
    }
    return NO_VALUE;
}

static void write_result(Builder *builder, int location, ValueId call)
{
    Value result = here(builder, OP_OTHER);
    result.op.size = location < LOCATION_GENERAL_COUNT ? 8 : 64;
    result.arguments[0] = call;
    result.constant = location;
    builder_write(builder, location, builder_share(builder, result));
}

/* gcc keeps values in scratch registers across a call to a function that it has compiled. So after
 * an unknown callee each general register is a new input, which a sample may bind. */
static void clobber_registers(Builder *builder, uint64_t kept, bool follows_convention)
{
    for (int location = 0; location < LOCATION_THREAD_POINTER; location++) {
        if (kept >> location & 1 || location == abi.stack_pointer)
            continue;
        Value input = here(builder, OP_INPUT);
        input.variable = location;
        bool may_survive = !follows_convention && location < LOCATION_GENERAL_COUNT;
        builder_write(builder, location,
                      may_survive ? builder_append(builder, input) : builder->graph->undefined);
    }
}

void builder_call(Builder *builder)
{
    const InlinedBlock *block = &builder->inlined->blocks[builder->block];
    const LibraryRoutine *routine = block->call->callee.routine;
    g_autoptr(GArray) arguments = g_array_new(false, false, sizeof(ValueId));
    list_arguments(builder, block, arguments);
    ValueId operation = routine ? as_operation(builder, routine, arguments) : NO_VALUE;
    if (operation) {
        clobber_registers(builder, abi.preserved, true);
        builder_write(builder, abi.float_results[0], operation);
        return;
    }
    for (int i = 0; routine && i < ROUTINE_MAX_EFFECTS; i++) {
        if (routine->effects[i].reads) {
            ValueId loaded = access_of(builder, &routine->effects[i], OP_LOAD, NO_VALUE);
            g_array_append_val(arguments, loaded);
        }
    }
    if (routine && routine->is_formatted)
        list_formatted(builder, routine, arguments);
    Value node =
        here(builder, routine && routine->kind == ROUTINE_ALLOCATE ? OP_ALLOCATE : OP_CALL);
    node.latency = LATENCY_LIBRARY_CALL;
    node.sure_reads = sure_reads(block, arguments->len);
    if (call_clobbers_memory(block))
        builder_list_shared_slots(builder, arguments);
    ValueId call =
        builder_append_listed(builder, node, (ValueId *)arguments->data, (int)arguments->len);
    ValueId stored = routine && strcmp(routine->name, "memset") == 0
                         ? builder_fill(builder, builder_read(builder, abi.integer_arguments[1]), 1)
                         : call;
    for (int i = 0; routine && i < ROUTINE_MAX_EFFECTS; i++)
        if (routine->effects[i].writes)
            access_of(builder, &routine->effects[i], OP_STORE, stored);
    if (call_clobbers_memory(block))
        builder->memory_version = builder->graph->values->len;

    ValueId first_argument = builder_read(builder, abi.integer_arguments[0]);
    uint64_t kept = abi.preserved | block->spared;
    clobber_registers(builder, kept, routine != NULL);
    for (int i = 0; i < 2; i++) {
        if (!(kept >> abi.integer_results[i] & 1))
            write_result(builder, abi.integer_results[i], call);
        if (!(kept >> abi.float_results[i] & 1))
            write_result(builder, abi.float_results[i], call);
    }
    write_result(builder, LOCATION_FLOAT_STACK, call);
    if (node.op.opcode == OP_ALLOCATE)
        builder_write(builder, abi.integer_results[0], call);
    else if (routine && routine->returns_first_argument)
        builder_write(builder, abi.integer_results[0], first_argument);
}

/* The function's return is a call back to its caller, who may read the results and the globals. */
void builder_return(Builder *builder)
{
    g_autoptr(GArray) results = g_array_new(false, false, sizeof(ValueId));
    list_registers(builder, abi.integer_results, 2, results);
    list_registers(builder, abi.float_results, 2, results);
    builder_list_shared_slots(builder, results);
    builder_append_listed(builder, here(builder, OP_CALL), (ValueId *)results->data,
                          (int)results->len);
}
