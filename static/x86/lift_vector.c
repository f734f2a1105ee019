/* Lifts arithmetic, comparisons and selection on the vector and mask registers.
 *
 * Sources are counted from the last operand, which makes the two-operand SSE encodings and the
 * three-operand AVX ones alike, and skips the register whose upper lanes a scalar keeps. */
#include "static/x86/forms.h"

#include <glib.h>

/* Bitwise instructions name no lane, and any will do. */
static int lane_of(const Emitter *emitter)
{
    return emitter->row->lane ? emitter->row->lane : 8;
}

/* Large enough to read every source in full, which a narrowing instruction's result is not. */
static int widest_size(const Emitter *emitter)
{
    if (emitter->row->scalar)
        return emitter->row->lane;
    int size = 0;
    for (int operand = 0; operand < emitter->decoded->operand_count; operand++)
        size = MAX(size, emitter->operands[operand].size);
    return size;
}

/* A write mask spares only the memory that lines up with the lanes that it leaves out. */
static Argument read_source(Emitter *emitter, int operand)
{
    Opcode opcode = emitter->row->opcode;
    return opcode == OP_SHUFFLE || opcode == OP_OTHER ? emit_read_whole(emitter, operand)
                                                      : emit_read_lanes(emitter, operand);
}

static void write_operation(Emitter *emitter, Opcode opcode, Argument first, Argument second,
                            Argument third)
{
    Argument value =
        emit_lanes(emitter, opcode, widest_size(emitter), lane_of(emitter), first, second, third);
    emit_write_lanes(emitter, emit_vector_size(emitter), emit_timed(emitter, value));
}

static bool sources_are_same(const Emitter *emitter)
{
    int last = emit_last_source(emitter);
    return last > 0 && same_register(&emitter->operands[last - 1], &emitter->operands[last]);
}

static void read_pair(Emitter *emitter, Argument sources[2])
{
    int last = MAX(emit_last_source(emitter), 1);
    sources[0] = read_source(emitter, last - 1);
    sources[1] = read_source(emitter, last);
}

void lift_unary(Emitter *emitter)
{
    const Semantics *row = emitter->row;
    int last = emit_last_source(emitter);
    Argument value = read_source(emitter, last);
    bool widens = row->source_lane && row->source_lane < row->lane;
    if (widens && !row->scalar && !is_memory(&emitter->operands[last])) {
        int used = emitter->operands[0].size / row->lane * row->source_lane;
        value =
            emit_lanes(emitter, OP_COPY, used, row->source_lane, value, NO_ARGUMENT, NO_ARGUMENT);
    }
    write_operation(emitter, row->opcode, value, NO_ARGUMENT, NO_ARGUMENT);
}

void lift_binary(Emitter *emitter)
{
    Opcode opcode = emitter->row->opcode;
    if ((opcode == OP_XOR || opcode == OP_SUB || opcode == OP_AND_NOT) &&
        sources_are_same(emitter)) {
        emit_write_lanes(emitter, emit_vector_size(emitter), constant(0));
        return;
    }
    Argument sources[2];
    read_pair(emitter, sources);
    write_operation(emitter, opcode, sources[0], sources[1], NO_ARGUMENT);
}

void lift_ternary(Emitter *emitter)
{
    Argument sources[2];
    read_pair(emitter, sources);
    write_operation(emitter, emitter->row->opcode, emit_read_whole(emitter, 0), sources[0],
                    sources[1]);
}

/* Adds some product of the sources to the destination. */
void lift_accumulate(Emitter *emitter)
{
    Argument sources[2];
    read_pair(emitter, sources);
    Argument product = emit_lanes(emitter, OP_OTHER, widest_size(emitter), lane_of(emitter),
                                  sources[0], sources[1], NO_ARGUMENT);
    write_operation(emitter, emitter->row->opcode, emit_read_whole(emitter, 0), product,
                    NO_ARGUMENT);
}

/* A constant count applies to every lane, and any other has a lane for each. */
void lift_vector_shift(Emitter *emitter)
{
    int last = emitter->decoded->operand_count - 1;
    Argument value = emit_read_lanes(emitter, last - 1);
    Argument count = constant(emitter->operands[last].immediate & UINT8_MAX);
    if (emitter->row->variant == COUNT_PER_LANE) {
        count = emit_read_lanes(emitter, last);
    } else if (emitter->operands[last].kind != OPERAND_IMMEDIATE) {
        count = emit_scalar(emitter, OP_MIN_UNSIGNED, 8, emit_read_whole(emitter, last),
                            constant(UINT8_MAX));
        count = emit_broadcast(emitter, count, lane_of(emitter), emit_vector_size(emitter));
    }
    write_operation(emitter, emitter->row->opcode, value, count, NO_ARGUMENT);
}

static Argument negate_floats(Emitter *emitter, Argument value)
{
    int size = emit_vector_size(emitter);
    int lane = emitter->row->lane;
    Argument sign = constant(lane == 8 ? INT64_MIN : INT32_MIN);
    if (size > lane)
        sign = emit_broadcast(emitter, sign, lane, size);
    return emit_lanes(emitter, OP_XOR, size, lane, value, sign, NO_ARGUMENT);
}

void lift_fused(Emitter *emitter)
{
    static const uint8_t orders[][3] = {
        [FUSED_132] = {0, 2, 1},
        [FUSED_213] = {1, 0, 2},
        [FUSED_231] = {1, 2, 0},
        [FUSED_FOUR_OPERANDS] = {1, 2, 3},
    };
    Argument sources[3];
    for (int index = 0; index < 3; index++)
        sources[index] =
            emit_read_lanes(emitter, orders[emitter->row->variant & FUSED_ORDER][index]);
    if (emitter->row->variant & FUSED_NEGATED)
        sources[0] = negate_floats(emitter, sources[0]);
    write_operation(emitter, emitter->row->opcode, sources[0], sources[1], sources[2]);
}

/* Scalar conversions. The integer side, whose lane the row leaves out, has its operand's size. */
void lift_convert(Emitter *emitter)
{
    const Semantics *row = emitter->row;
    int last = emit_last_source(emitter);
    int size = row->lane ? row->lane : emitter->operands[0].size;
    int source_size = row->source_lane ? row->source_lane : emitter->operands[last].size;
    Argument value = row->source_lane ? emit_read_lanes(emitter, last) : emit_read(emitter, last);
    if (row->opcode == OP_OTHER) {
        value = emit_scalar(emitter, OP_COPY, source_size, value, NO_ARGUMENT);
        value = emit_scalar(emitter, OP_OTHER, MAX(size, source_size), value, NO_ARGUMENT);
    } else {
        value = emit_scalar(emitter, row->opcode, size, value, NO_ARGUMENT);
        emit_last(emitter)->lane = source_size;
    }
    emit_write_lanes(emitter, size, emit_timed(emitter, value));
}

void lift_order(Emitter *emitter)
{
    Argument sources[2];
    read_pair(emitter, sources);
    emit_flags(emitter, OP_FLAGS_FLOAT, emitter->row->lane, sources[0], sources[1]);
}

static int immediate_of(const Emitter *emitter)
{
    return (int)(emitter->operands[emitter->decoded->operand_count - 1].immediate & UINT8_MAX);
}

static void write_comparison(Emitter *emitter, Condition condition, Argument first, Argument second)
{
    int size = widest_size(emitter);
    Argument lanes =
        emit_lanes(emitter, OP_LANE_COMPARE, size, lane_of(emitter), first, second, NO_ARGUMENT);
    emit_last(emitter)->condition = condition;
    emit_write_lanes(emitter, size, emit_timed(emitter, lanes));
}

/* A floating-point predicate as a condition on OP_FLAGS_FLOAT, whose unordered outcome reads as
 * both equal and below. */
typedef struct {
    Condition condition;
    bool swapped;
    bool flips_unordered; /* the condition gives the wrong answer for unordered arguments */
} FloatPredicate;

static const FloatPredicate float_predicates[] = {
    {CONDITION_EQUAL, false, true},        {CONDITION_ABOVE, true, false},
    {CONDITION_ABOVE_EQUAL, true, false},  {CONDITION_PARITY, false, false},
    {CONDITION_NOT_EQUAL, false, true},    {CONDITION_BELOW_EQUAL, true, false},
    {CONDITION_BELOW, true, false},        {CONDITION_NO_PARITY, false, false},
    {CONDITION_EQUAL, false, false},       {CONDITION_BELOW, false, false},
    {CONDITION_BELOW_EQUAL, false, false}, {CONDITION_OTHER, false, false},
    {CONDITION_NOT_EQUAL, false, false},   {CONDITION_ABOVE_EQUAL, false, false},
    {CONDITION_ABOVE, false, false},       {CONDITION_OTHER, false, false},
};

void lift_compare_floats(Emitter *emitter)
{
    if (emitter->decoded->operand_count < 3) {
        lift_unknown(emitter); /* cmpsd is also the name of a string comparison */
        return;
    }
    /* The SSE encodings have only the first half of the predicates. */
    int predicate_count =
        (int)G_N_ELEMENTS(float_predicates) / (emitter->decoded->operand_count == 3 ? 2 : 1);
    int number = immediate_of(emitter) % predicate_count;
    const FloatPredicate *predicate = &float_predicates[number];
    int size = widest_size(emitter);
    bool to_mask = emitter->operands[0].location >= LOCATION_MASK;
    Argument sources[2];
    read_pair(emitter, sources);
    Argument first = sources[predicate->swapped];
    Argument second = sources[!predicate->swapped];
    if (predicate->condition == CONDITION_OTHER && !to_mask) {
        bool always = number == G_N_ELEMENTS(float_predicates) - 1;
        emit_write_lanes(emitter, size, constant(always ? -1 : 0));
        return;
    }
    if (!emitter->row->scalar || predicate->condition == CONDITION_OTHER) {
        write_comparison(emitter, predicate->condition, first, second);
        return;
    }
    Argument truth = emit_test(emitter, predicate->condition, OP_FLAGS_FLOAT, size, first, second);
    if (predicate->flips_unordered)
        truth =
            emit_scalar(emitter, OP_XOR, 1, truth,
                        emit_test(emitter, CONDITION_PARITY, OP_FLAGS_FLOAT, size, first, second));
    if (!to_mask)
        truth = emit_lanes(emitter, OP_SELECT, size, size, truth, constant(-1), constant(0));
    emit_write_lanes(emitter, size, emit_timed(emitter, truth));
}

static Condition integer_predicate(const Emitter *emitter)
{
    static const Condition predicates[][8] = {
        [LANES_SIGNED] = {CONDITION_EQUAL, CONDITION_LESS, CONDITION_LESS_EQUAL, CONDITION_OTHER,
                          CONDITION_NOT_EQUAL, CONDITION_GREATER_EQUAL, CONDITION_GREATER,
                          CONDITION_OTHER},
        [LANES_UNSIGNED] = {CONDITION_EQUAL, CONDITION_BELOW, CONDITION_BELOW_EQUAL,
                            CONDITION_OTHER, CONDITION_NOT_EQUAL, CONDITION_ABOVE_EQUAL,
                            CONDITION_ABOVE, CONDITION_OTHER},
    };
    if (emitter->row->condition != CONDITION_OTHER)
        return emitter->row->condition;
    return predicates[emitter->row->variant][immediate_of(emitter) % 8];
}

void lift_compare_lanes(Emitter *emitter)
{
    Condition condition = integer_predicate(emitter);
    if (sources_are_same(emitter) && emitter->operands[0].location < LOCATION_MASK) {
        emit_write_lanes(emitter, emit_vector_size(emitter),
                         constant(condition == CONDITION_EQUAL ? -1 : 0));
        return;
    }
    Argument sources[2];
    read_pair(emitter, sources);
    write_comparison(emitter, condition, sources[0], sources[1]);
}

void lift_test_lanes(Emitter *emitter)
{
    Argument sources[2];
    read_pair(emitter, sources);
    Argument common = emit_lanes(emitter, OP_AND, widest_size(emitter), lane_of(emitter),
                                 sources[0], sources[1], NO_ARGUMENT);
    write_comparison(emitter, emitter->row->condition, common, constant(0));
}

void lift_vector_flags(Emitter *emitter)
{
    Argument sources[2];
    read_pair(emitter, sources);
    emit_flags(emitter, OP_OTHER, widest_size(emitter), sources[0], sources[1]);
}

/* The row's opcode is OP_CONCAT for the forms that take their lengths from eax and edx. */
void lift_compare_strings(Emitter *emitter)
{
    int result = emitter->row->variant;
    Argument lengths = NO_ARGUMENT;
    if (emitter->row->opcode == OP_CONCAT)
        lengths = emit_concat(emitter, held_in(RAX), 8, held_in(RDX), 16);
    Argument sources[2];
    read_pair(emitter, sources);
    Argument matches = emit_lanes(emitter, OP_OTHER, 16, 1, sources[0], sources[1], lengths);
    emit_flags(emitter, OP_OTHER, 16, matches, NO_ARGUMENT);
    emit_assign(emitter, result, result == RCX ? 4 : 16, matches);
}

/* The SSE encodings take their mask from xmm0. */
void lift_blend(Emitter *emitter)
{
    int first = emitter->decoded->operand_count == 4 ? 1 : 0;
    Argument mask = first ? emit_read_whole(emitter, 3) : held_in(LOCATION_VECTOR);
    Argument chosen = emit_read_whole(emitter, first + 1);
    write_operation(emitter, OP_SELECT, mask, chosen, emit_read_whole(emitter, first));
}

void lift_blend_by_mask(Emitter *emitter)
{
    const Decoded *decoded = emitter->decoded;
    int size = emit_vector_size(emitter);
    Argument value = emit_read_lanes(emitter, 2);
    if (decoded->mask != LOCATION_NONE) {
        Argument other = decoded->zeroing ? constant(0) : emit_read_whole(emitter, 1);
        value = emit_timed(emitter, emit_lanes(emitter, OP_SELECT, size, lane_of(emitter),
                                               held_in(decoded->mask), value, other));
    }
    emit_assign(emitter, emitter->operands[0].location, size, value);
}

/* The truth tables of vpternlog's three inputs. */
static const int input_tables[] = {0xf0, 0xcc, 0xaa};
static const Opcode bitwise_opcodes[] = {OP_AND, OP_OR, OP_XOR, OP_AND_NOT};

static int combine_tables(Opcode opcode, int first, int second)
{
    if (opcode == OP_AND || opcode == OP_AND_NOT)
        return (opcode == OP_AND ? first : ~first) & second;
    return opcode == OP_OR ? first | second : first ^ second;
}

/* Tries the functions of `inputs` in one order: of one, of two, then of all three. */
static bool write_logic(Emitter *emitter, int table, const int tables[3], const Argument inputs[3])
{
    if (table == tables[0] || table == (tables[0] ^ UINT8_MAX)) {
        write_operation(emitter, OP_XOR, inputs[0], constant(table == tables[0] ? 0 : -1),
                        NO_ARGUMENT);
        return true;
    }
    for (size_t inner = 0; inner < G_N_ELEMENTS(bitwise_opcodes); inner++) {
        int pair = combine_tables(bitwise_opcodes[inner], tables[0], tables[1]);
        if (table == pair) {
            write_operation(emitter, bitwise_opcodes[inner], inputs[0], inputs[1], NO_ARGUMENT);
            return true;
        }
        for (size_t outer = 0; outer < G_N_ELEMENTS(bitwise_opcodes); outer++) {
            if (table != combine_tables(bitwise_opcodes[outer], pair, tables[2]))
                continue;
            Argument both = emit_lanes(emitter, bitwise_opcodes[inner], widest_size(emitter),
                                       lane_of(emitter), inputs[0], inputs[1], NO_ARGUMENT);
            write_operation(emitter, bitwise_opcodes[outer], both, inputs[2], NO_ARGUMENT);
            return true;
        }
    }
    if (table != ((tables[0] & tables[1]) | (~tables[0] & tables[2])))
        return false;
    write_operation(emitter, OP_SELECT, inputs[0], inputs[1], inputs[2]);
    return true;
}

void lift_ternary_logic(Emitter *emitter)
{
    static const uint8_t orders[][3] = {{0, 1, 2}, {0, 2, 1}, {1, 0, 2},
                                        {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};
    int table = immediate_of(emitter);
    Argument sources[3];
    for (int index = 0; index < 3; index++)
        sources[index] = emit_read_lanes(emitter, index);
    if (table == 0 || table == UINT8_MAX) {
        emit_write_lanes(emitter, emit_vector_size(emitter), constant(table ? -1 : 0));
        return;
    }
    for (size_t index = 0; index < G_N_ELEMENTS(orders); index++) {
        const uint8_t *order = orders[index];
        const int tables[] = {input_tables[order[0]], input_tables[order[1]],
                              input_tables[order[2]]};
        const Argument inputs[] = {sources[order[0]], sources[order[1]], sources[order[2]]};
        if (write_logic(emitter, table, tables, inputs))
            return;
    }
    write_operation(emitter, OP_OTHER, sources[0], sources[1], sources[2]);
}

/* knot, and kxnor, which has a second source. */
void lift_mask_not(Emitter *emitter)
{
    int size = emitter->row->lane;
    Argument value = emit_read(emitter, 1);
    if (emitter->decoded->operand_count == 3) {
        if (sources_are_same(emitter)) {
            emit_write_lanes(emitter, size, constant(-1));
            return;
        }
        value = emit_scalar(emitter, OP_XOR, size, value, emit_read(emitter, 2));
    }
    write_operation(emitter, OP_XOR, value, constant(-1), NO_ARGUMENT);
}

void lift_zero_all(Emitter *emitter)
{
    for (int number = 0; number < 16; number++)
        emit_assign(emitter, LOCATION_VECTOR + number, 32, constant(0));
}
