/* Finds each address's base object (a frame, a global, an allocation or an unknown pointer) by
 * forward propagation through additions, copies and phis. It does not follow pointers through
 * memory: each load starts a new origin. */
#include "static/ssa/builder.h"

static const Origin number = {.kind = ORIGIN_NUMBER}, mixed = {.kind = ORIGIN_MIXED};

static bool names_object(Origin origin)
{
    return origin.kind == ORIGIN_STACK || origin.kind == ORIGIN_GLOBAL ||
           origin.kind == ORIGIN_FRESH;
}

static Origin shifted(Origin origin, int64_t offset)
{
    origin.low = (int64_t)((uint64_t)origin.low + (uint64_t)offset);
    origin.high = (int64_t)((uint64_t)origin.high + (uint64_t)offset);
    return origin;
}

/* Where a number merges with an address, the number is taken for a null pointer. */
static Origin either(Origin left, Origin right)
{
    if (left.kind == ORIGIN_NUMBER || right.kind == ORIGIN_NUMBER)
        return left.kind == ORIGIN_NUMBER ? right : left;
    if (left.kind == ORIGIN_POINTER && right.kind == ORIGIN_POINTER)
        return left;
    if (left.kind != right.kind || (left.root != right.root && left.kind != ORIGIN_FRESH))
        return mixed;
    return (Origin){left.kind, MIN(left.root, right.root), MIN(left.low, right.low),
                    MAX(left.high, right.high)};
}

static Origin origin_of_sum(const Graph *graph, const Value *value)
{
    Origin left = graph->origins[value->arguments[0]], right = graph->origins[value->arguments[1]];
    int64_t offset;
    if (right.kind == ORIGIN_NUMBER)
        return value->op.opcode == OP_ADD && graph_constant(graph, value->arguments[1], &offset)
                   ? shifted(left, offset)
                   : left;
    /* Compilers reach one array from another by adding the difference of their addresses. */
    if (left.kind == ORIGIN_MIXED || right.kind == ORIGIN_MIXED ||
        (names_object(right) && (names_object(left) || value->op.opcode == OP_SUB)))
        return mixed;
    if (value->op.opcode == OP_SUB)
        return left;
    return names_object(right) || left.kind == ORIGIN_NUMBER ? right : left;
}

static Origin origin_of(const Graph *graph, ValueId id)
{
    const Value *value = graph_value(graph, id);
    Binary *binary = inlined_binary(graph->inlined, 0);
    int64_t constant;
    if (graph_anchor(graph, id))
        return (Origin){.kind = ORIGIN_STACK, .root = id};
    if (graph_constant(graph, id, &constant))
        return binary_is_fixed_address(binary) && binary_contains(binary, constant)
                   ? (Origin){ORIGIN_GLOBAL, NO_VALUE, constant, constant}
                   : number;
    if (value->op.size < 8 || id == graph->undefined)
        return number;
    switch (value->op.opcode) {
    case OP_IMAGE:
        return (Origin){.kind = ORIGIN_GLOBAL, .root = id};
    case OP_ALLOCATE:
        return (Origin){.kind = ORIGIN_FRESH, .root = id};
    case OP_ADD:
    case OP_SUB:
        return origin_of_sum(graph, value);
    case OP_COPY:
    case OP_AND:
    case OP_OR:
        return graph->origins[value->arguments[0]];
    case OP_SELECT:
        return either(graph->origins[value->arguments[1]], graph->origins[value->arguments[2]]);
    case OP_PHI: {
        Origin origin = number;
        for (int i = 0; i < value->list.count; i++)
            origin = either(origin, graph->origins[phi_argument(graph, id, i)]);
        return origin;
    }
    case OP_LOAD:
    case OP_INPUT:
    case OP_EXTRACT:
    case OP_OTHER:
        return (Origin){.kind = ORIGIN_POINTER, .root = id};
    default:
        return number;
    }
}

void graph_find_origins(Graph *graph)
{
    enum { MAX_SWEEPS = 8 };
    g_free(graph->origins);
    graph->origins = g_new0(Origin, graph->values->len);
    /* Offsets settle in two sweeps; more would only add a loop's step again and again. */
    bool changed = true;
    for (int sweep = 0; sweep < MAX_SWEEPS && changed; sweep++) {
        changed = false;
        for (ValueId id = 1; id < (ValueId)graph->values->len; id++) {
            Origin origin = origin_of(graph, id), *known = &graph->origins[id];
            if (sweep < 2 || origin.kind != known->kind) {
                changed |= origin.kind != known->kind;
                *known = origin;
            }
        }
    }
}
