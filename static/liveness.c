/* Finds the values that the program's effects depend on, byte by byte. A write to a part of a
 * register keeps the rest, which would tie it to the iteration before although nothing reads that.
 */
#include "static/builder.h"

/* A bit for each byte of a value. */
typedef uint64_t Bytes;

#define ALL_BYTES UINT64_MAX

static Bytes low_bytes(int count)
{
    return count > 0 && count < 64 ? (UINT64_C(1) << count) - 1 : ALL_BYTES;
}

static bool has_effect(const Value *value)
{
    Opcode opcode = value->op.opcode;
    return opcode == OP_STORE || opcode == OP_CALL || opcode == OP_ORDERED || opcode == OP_UNKNOWN;
}

/* The bytes of an argument that make the wanted ones of the result. */
static Bytes bytes_read(const Graph *graph, const Value *user, int index, Bytes wanted)
{
    switch (user->op.opcode) {
    case OP_PHI:
        return wanted;
    case OP_CONCAT:
        return index == 0 ? wanted & low_bytes(user->op.lane)
                          : (wanted & low_bytes(user->op.size)) >> user->op.lane;
    case OP_EXTRACT: {
        Bytes moved = (wanted & low_bytes(user->op.size))
                      << (graph_value(graph, user->arguments[1])->constant & 63);
        return moved ? moved : ALL_BYTES;
    }
    case OP_STORE:
        return index == ACCESS_VALUE ? low_bytes(user->op.size) : ALL_BYTES;
    case OP_CALL:
        /* A return is only assumed to pass on its registers. */
        return graph->outline->blocks[user->block].ending == ENDS_IN_CALL ? ALL_BYTES : 1;
    case OP_LOAD:
        return ALL_BYTES;
    default:
        return user->is_listed || has_effect(user)
                   ? ALL_BYTES
                   : low_bytes(operation_argument_size(user->op, index));
    }
}

static void want(GArray *pending, Bytes *wanted, ValueId id, Bytes bytes)
{
    if (id == NO_VALUE || !(bytes & ~wanted[id]))
        return;
    wanted[id] |= bytes;
    g_array_append_val(pending, id);
}

static void drop_unread_half(const Graph *graph, Value *joined, Bytes wanted)
{
    bool reads_high = bytes_read(graph, joined, 1, wanted) != 0;
    if (!reads_high && joined->op.size <= 8) {
        joined->op = scalar_operation(OP_COPY, joined->op.lane);
        joined->arguments[1] = NO_VALUE;
    } else if (!reads_high) {
        joined->arguments[1] = graph->undefined;
    }
    if (!bytes_read(graph, joined, 0, wanted))
        joined->arguments[0] = graph->undefined;
}

void graph_mark_live(Graph *graph)
{
    ValueId count = (ValueId)graph->values->len;
    g_autofree Bytes *wanted = g_new0(Bytes, count);
    g_autoptr(GArray) pending = g_array_new(false, false, sizeof(ValueId));
    for (ValueId id = 1; id < count; id++)
        want(pending, wanted, id, has_effect(graph_value(graph, id)) ? ALL_BYTES : 0);
    for (int block = 0; block < graph->outline->block_count; block++)
        want(pending, wanted, graph->blocks[block].decider, ALL_BYTES);
    for (guint next = 0; next < pending->len; next++) {
        ValueId id = g_array_index(pending, ValueId, next);
        int argument_count;
        const ValueId *arguments = value_arguments(graph, graph_value(graph, id), &argument_count);
        for (int i = 0; i < argument_count; i++)
            want(pending, wanted, arguments[i],
                 bytes_read(graph, graph_value(graph, id), i, wanted[id]));
    }
    for (ValueId id = 1; id < count; id++) {
        Value *value = &g_array_index(graph->values, Value, id);
        if (value->op.opcode == OP_CONCAT && wanted[id])
            drop_unread_half(graph, value, wanted[id]);
        value->is_live = wanted[id] != 0;
    }
}
