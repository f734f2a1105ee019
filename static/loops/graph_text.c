#include "static/loops/graph_text.h"

#include "static/ir/abi.h"

#include <inttypes.h>

static const char *const opcode_names[OP_COUNT] = {
    [OP_COPY] = "copy",
    [OP_LOAD] = "load",
    [OP_STORE] = "store",
    [OP_ADD] = "add",
    [OP_SUB] = "sub",
    [OP_MUL] = "mul",
    [OP_MUL_HIGH_SIGNED] = "smulhi",
    [OP_MUL_HIGH_UNSIGNED] = "umulhi",
    [OP_DIV_SIGNED] = "sdiv",
    [OP_DIV_UNSIGNED] = "udiv",
    [OP_REM_SIGNED] = "srem",
    [OP_REM_UNSIGNED] = "urem",
    [OP_AND] = "and",
    [OP_AND_NOT] = "andnot",
    [OP_OR] = "or",
    [OP_XOR] = "xor",
    [OP_SHIFT_LEFT] = "shl",
    [OP_SHIFT_RIGHT] = "shr",
    [OP_SHIFT_RIGHT_SIGNED] = "sar",
    [OP_ROTATE_LEFT] = "rotate",
    [OP_MIN_SIGNED] = "smin",
    [OP_MAX_SIGNED] = "smax",
    [OP_MIN_UNSIGNED] = "umin",
    [OP_MAX_UNSIGNED] = "umax",
    [OP_COUNT_ONES] = "ones",
    [OP_TRAILING_ZEROS] = "trailing",
    [OP_LEADING_ZEROS] = "leading",
    [OP_SWAP_BYTES] = "swap",
    [OP_SIGN_EXTEND] = "extend",
    [OP_EXTRACT] = "extract",
    [OP_CONCAT] = "concat",
    [OP_BROADCAST] = "broadcast",
    [OP_SHUFFLE] = "shuffle",
    [OP_SELECT] = "select",
    [OP_FLOAT_ADD] = "fadd",
    [OP_FLOAT_SUB] = "fsub",
    [OP_FLOAT_MUL] = "fmul",
    [OP_FLOAT_DIV] = "fdiv",
    [OP_FLOAT_MIN] = "fmin",
    [OP_FLOAT_MAX] = "fmax",
    [OP_FLOAT_SQRT] = "fsqrt",
    [OP_FLOAT_MUL_ADD] = "fmadd",
    [OP_FLOAT_NEG_MUL_ADD] = "fnmadd",
    [OP_FLOAT_MUL_SUB] = "fmsub",
    [OP_INT_TO_FLOAT] = "itof",
    [OP_FLOAT_TO_INT] = "ftoi",
    [OP_FLOAT_TO_FLOAT] = "ftof",
    [OP_FLAGS_SUB] = "subflags",
    [OP_FLAGS_ADD] = "addflags",
    [OP_FLAGS_FLOAT] = "fflags",
    [OP_CONDITION] = "condition",
    [OP_LANE_COMPARE] = "vcompare",
    [OP_OTHER] = "other",
    [OP_ORDERED] = "ordered",
    [OP_UNKNOWN] = "unknown",
    [OP_INPUT] = "input",
    [OP_IMAGE] = "image",
    [OP_PHI] = "phi",
    [OP_COMPARE] = "compare",
    [OP_FLOAT_COMPARE] = "fcompare",
    [OP_CALL] = "call",
    [OP_ALLOCATE] = "allocate",
};

static const char *const condition_names[CONDITION_OTHER + 1] = {
    "==",  "!=",   "<",     "<=",     ">",       ">=",       "u<",        "u<=", "u>",
    "u>=", "sign", "!sign", "parity", "!parity", "overflow", "!overflow", "?",
};

char *variable_text(const Graph *graph, int variable)
{
    if (variable < LOCATION_COUNT)
        return g_strdup(location_name(variable));
    const PromotedSlot *slot = graph_slot(graph, variable - LOCATION_COUNT);
    if (slot->context == NO_CONTEXT)
        return g_strdup_printf("[0x%" PRIx64 "]", slot->span.begin);
    return g_strdup_printf("[frame%+" PRId64 "]", slot->span.begin);
}

static void append_atom(GString *text, const Graph *graph, Atom atom)
{
    const Value *value = graph_value(graph, MAX(atom, 0));
    if (atom < 0) {
        g_string_append_printf(text, "i%d",
                               graph->inlined->forest->loops[counter_loop(atom)].depth);
    } else if (value->op.opcode == OP_CONSTANT) {
        g_string_append_printf(text, "%" PRId64, (int64_t)value->constant);
    } else if (value->op.opcode == OP_IMAGE || atom == graph->undefined) {
        g_string_append(text, atom == graph->undefined ? "?" : "image");
    } else if (value->op.opcode == OP_INPUT && value->block == 0) {
        g_autofree char *name = variable_text(graph, value->variable);
        g_string_append(text, name);
    } else {
        g_string_append_printf(text, "v%d", atom);
    }
}

static void append_sign(GString *text, int64_t number)
{
    g_string_append(text, text->len ? number < 0 ? " - " : " + " : number < 0 ? "-" : "");
}

static uint64_t magnitude(int64_t number)
{
    return number < 0 ? -(uint64_t)number : (uint64_t)number;
}

char *form_text(const Graph *graph, const Linear *form)
{
    GString *text = g_string_new(NULL);
    for (int i = form->count - 1; i >= 0; i--) {
        append_sign(text, form->factors[i]);
        if (magnitude(form->factors[i]) != 1)
            g_string_append_printf(text, "%" PRIu64 "*", magnitude(form->factors[i]));
        append_atom(text, graph, form->atoms[i]);
    }
    if (form->constant || !form->count) {
        append_sign(text, form->constant);
        g_string_append_printf(text, "%" PRIu64, magnitude(form->constant));
    }
    return g_string_free(text, false);
}

static void append_value(GString *text, const Graph *graph, ValueId id)
{
    const Value *value = graph_value(graph, id);
    Opcode opcode = value->op.opcode;
    g_string_append_printf(text, "    v%d = %s.%d", id, opcode_names[opcode], value->op.size);
    if (value->op.lane && value->op.lane != value->op.size)
        g_string_append_printf(text, "/%d", value->op.lane);
    if (opcode == OP_COMPARE || opcode == OP_FLOAT_COMPARE || opcode == OP_LANE_COMPARE)
        g_string_append_printf(text, " %s", condition_names[value->op.condition]);
    if (opcode == OP_PHI || opcode == OP_INPUT) {
        g_autofree char *name = variable_text(graph, value->variable);
        g_string_append_printf(text, " (%s)", name);
    }
    int count;
    const ValueId *arguments = value_arguments(graph, value, &count);
    for (int i = 0; i < count; i++) {
        if (arguments[i])
            append_atom(g_string_append_c(text, ' '), graph, arguments[i]);
    }
    g_string_append_c(text, '\n');
}

static void append_block(GString *text, const Graph *graph, int block)
{
    const InlinedCfg *inlined = graph->inlined;
    int loop = inlined->forest->loop_of[block];
    g_string_append_printf(text, "  block %d at 0x%" PRIx64, block,
                           inlined_entry_address(inlined, block).address);
    if (loop != NO_LOOP)
        g_string_append_printf(text, ", %s loop %d",
                               inlined->forest->loops[loop].header == block ? "starts" : "in",
                               loop);
    if (graph->blocks[block].decider)
        append_atom(g_string_append(text, ", on "), graph, graph->blocks[block].decider);
    for (int edge = inlined->flow.first[block]; edge < inlined->flow.first[block + 1]; edge++)
        g_string_append_printf(text, "%s %d", edge == inlined->flow.first[block] ? ", to" : " or",
                               inlined->flow.targets[edge]);
    g_string_append(text, inlined->blocks[block].is_error ? " (error)\n" : "\n");
}

char *graph_text(const Graph *graph)
{
    GString *text = g_string_new(NULL);
    const LoopForest *forest = graph->inlined->forest;
    for (int i = 0; !graph->problem && i < forest->order_count; i++) {
        IndexRange values = graph->blocks[forest->order[i]].values;
        append_block(text, graph, forest->order[i]);
        for (ValueId id = values.begin; id < values.end; id++)
            if (graph_value(graph, id)->is_live && id != graph->undefined &&
                graph_value(graph, id)->op.opcode != OP_CONSTANT)
                append_value(text, graph, id);
    }
    return g_string_free(text, false);
}
