/* Finds the values that the program's effects depend on, byte by byte. A write to a register's low
 * byte keeps the rest, which would tie it to the iteration before although nothing reads that. */
#include "static/builder.h"

enum { ALL_BYTES = UINT8_MAX };

static bool has_effect(const Value *value)
{
    Opcode opcode = value->op.opcode;
    return opcode == OP_STORE || opcode == OP_CALL || opcode == OP_ORDERED || opcode == OP_UNKNOWN;
}

/* The low bytes of an argument that are read, when so many of the result's are. */
static int bytes_read(const Graph *graph, const Value *user, int index, int wanted)
{
    switch (user->op.opcode) {
    case OP_PHI:
        return wanted;
    case OP_CONCAT:
        if (user->op.size > 8)
            return ALL_BYTES;
        return index == 0 ? MIN(wanted, user->op.lane) : MAX(wanted - user->op.lane, 0);
    case OP_EXTRACT:
        return MIN((int)graph_value(graph, user->arguments[1])->constant + wanted, ALL_BYTES);
    case OP_STORE:
        return index == ACCESS_VALUE && user->op.size ? user->op.size : ALL_BYTES;
    case OP_CALL:
        /* A return is only assumed to pass on its registers. */
        return graph->outline->blocks[user->block].ending == ENDS_IN_CALL ? ALL_BYTES : 1;
    case OP_LOAD:
        return ALL_BYTES;
    default:
        return user->is_listed || has_effect(user) || !user->op.size
                   ? ALL_BYTES
                   : MAX(operation_argument_size(user->op, index), 1);
    }
}

static void want(GArray *pending, uint8_t *wanted, ValueId id, int bytes)
{
    if (id == NO_VALUE || bytes <= wanted[id])
        return;
    wanted[id] = bytes;
    g_array_append_val(pending, id);
}

void graph_mark_live(Graph *graph)
{
    ValueId count = (ValueId)graph->values->len;
    g_autofree uint8_t *wanted = g_new0(uint8_t, count);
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
        if (value->op.opcode == OP_CONCAT && value->op.size <= 8 && wanted[id] &&
            wanted[id] <= value->op.lane) {
            value->op = scalar_operation(OP_COPY, value->op.lane);
            value->arguments[1] = NO_VALUE;
        }
        value->is_live = wanted[id] > 0;
    }
}
