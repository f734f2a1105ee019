/* Finds the values that the program's effects depend on, byte by byte. A write to a part of a
 * register keeps the rest, which would tie it to the iteration before although nothing reads that.
 */
#include "static/ssa/builder.h"

/* A bit for each byte of a value. */
typedef uint64_t Bytes;

#define ALL_BYTES UINT64_MAX

/* A caller or an unknown callee is only assumed to read its registers. What it is assumed to read
 * leaves out the bytes that a partial write left in place. */
typedef struct {
    Bytes read, assumed;
} ByteDemand;

static Bytes low_bytes(int count)
{
    return count > 0 && count < 64 ? (UINT64_C(1) << count) - 1 : ALL_BYTES;
}

static bool has_effect(const Value *value)
{
    Opcode opcode = value->op.opcode;
    return opcode == OP_STORE || opcode == OP_CALL || opcode == OP_ORDERED || opcode == OP_UNKNOWN;
}

/* Every byte of the wanted lanes or, where carries are all that spreads, up to the last wanted. */
static Bytes lanes_read(Operation op, Bytes wanted, bool only_carries)
{
    Bytes read = 0;
    int lane = op.lane ? op.lane : op.size;
    for (int first = 0; first < op.size; first += lane) {
        Bytes part = wanted >> first & low_bytes(lane);
        read |= part ? low_bytes(only_carries ? (int)g_bit_storage(part) : lane) << first : 0;
    }
    return read;
}

static Bytes unmasked_bytes(const Graph *graph, ValueId mask)
{
    int64_t bits;
    if (!graph_constant(graph, mask, &bits))
        return ALL_BYTES;
    Bytes kept = ~low_bytes(sizeof bits);
    for (int byte = 0; byte < (int)sizeof bits; byte++)
        kept |= (Bytes)(((uint64_t)bits >> 8 * byte & UINT8_MAX) != 0) << byte;
    return kept;
}

/* The bytes of an argument that make the wanted ones of the result. */
static Bytes bytes_read(const Graph *graph, const Value *user, int index, Bytes wanted)
{
    Operation op = user->op;
    if (!wanted || op.opcode == OP_PHI || value_is_clobbered(user))
        return wanted;
    if (op.opcode == OP_STORE && index == ACCESS_VALUE)
        return low_bytes(op.size);
    if (user->is_listed || has_effect(user) || op.opcode == OP_LOAD)
        return ALL_BYTES;
    wanted &= low_bytes(op.size);
    switch (op.opcode) {
    case OP_CONCAT:
        return index == 0 ? wanted & low_bytes(op.lane) : wanted >> op.lane;
    case OP_EXTRACT:
        return index ? ALL_BYTES
                     : wanted << (graph_value(graph, user->arguments[1])->constant & 63);
    case OP_SELECT:
        return index ? wanted : ALL_BYTES;
    case OP_AND:
        return index ? wanted : wanted & unmasked_bytes(graph, user->arguments[1]);
    case OP_COPY:
    case OP_AND_NOT:
    case OP_OR:
    case OP_XOR:
        return wanted;
    case OP_SHIFT_LEFT:
        return index ? ALL_BYTES : lanes_read(op, wanted, true);
    case OP_ADD:
    case OP_SUB:
    case OP_MUL:
        return lanes_read(op, wanted, true);
    default:
        return op.opcode >= OP_FLOAT_ADD && op.opcode <= OP_FLOAT_MUL_SUB
                   ? lanes_read(op, wanted, false)
                   : low_bytes(operation_argument_size(op, index));
    }
}

static bool is_left_in_place(const Graph *graph, const Value *user, int index)
{
    const Value *rest =
        user->op.opcode == OP_CONCAT && index == 1 ? graph_value(graph, user->arguments[1]) : NULL;
    return rest && rest->op.opcode == OP_EXTRACT &&
           graph_value(graph, rest->arguments[1])->constant >= user->op.lane;
}

static ByteDemand demand_on(const Graph *graph, const Value *user, int index, ByteDemand wanted)
{
    if (argument_is_assumed(user, index))
        return (ByteDemand){.assumed = ALL_BYTES};
    return (ByteDemand){
        bytes_read(graph, user, index, wanted.read),
        is_left_in_place(graph, user, index) ? 0 : bytes_read(graph, user, index, wanted.assumed)};
}

static bool is_wanted(ByteDemand demand)
{
    return demand.read || demand.assumed;
}

static void want(GArray *pending, ByteDemand *wanted, ValueId id, ByteDemand added)
{
    if (id == NO_VALUE ||
        !((added.read & ~wanted[id].read) | (added.assumed & ~wanted[id].assumed)))
        return;
    wanted[id] = (ByteDemand){wanted[id].read | added.read, wanted[id].assumed | added.assumed};
    g_array_append_val(pending, id);
}

static void drop_unread_half(const Graph *graph, Value *joined, ByteDemand wanted)
{
    bool reads_low = is_wanted(demand_on(graph, joined, 0, wanted));
    bool reads_high = is_wanted(demand_on(graph, joined, 1, wanted));
    if (!reads_high && joined->op.size <= 8) {
        joined->op = scalar_operation(OP_COPY, joined->op.lane);
        joined->arguments[1] = NO_VALUE;
    } else if (!reads_high) {
        joined->arguments[1] = graph->undefined;
    }
    if (!reads_low)
        joined->arguments[0] = graph->undefined;
}

void graph_mark_live(Graph *graph)
{
    const ByteDemand whole = {.read = ALL_BYTES};
    ValueId count = (ValueId)graph->values->len;
    g_autofree ByteDemand *wanted = g_new0(ByteDemand, count);
    g_autoptr(GArray) pending = g_array_new(false, false, sizeof(ValueId));
    for (ValueId id = 1; id < count; id++)
        if (has_effect(graph_value(graph, id)))
            want(pending, wanted, id, whole);
    for (int block = 0; block < graph->inlined->block_count; block++)
        want(pending, wanted, graph->blocks[block].decider, whole);
    for (guint next = 0; next < pending->len; next++) {
        ValueId id = g_array_index(pending, ValueId, next);
        int argument_count;
        const ValueId *arguments = value_arguments(graph, graph_value(graph, id), &argument_count);
        for (int i = 0; i < argument_count; i++)
            want(pending, wanted, arguments[i],
                 demand_on(graph, graph_value(graph, id), i, wanted[id]));
    }
    for (ValueId id = 1; id < count; id++) {
        Value *value = &g_array_index(graph->values, Value, id);
        if (value->op.opcode == OP_CONCAT && is_wanted(wanted[id]))
            drop_unread_half(graph, value, wanted[id]);
        value->is_live = is_wanted(wanted[id]);
    }
}
