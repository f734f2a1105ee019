/* Lifts logic, shifts and bit manipulation on the general registers. */
#include "static/x86/forms.h"

static int count_mask(int size)
{
    return size == 8 ? 63 : 31;
}

static Argument single_bit(int position)
{
    return constant((int64_t)(UINT64_C(1) << position));
}

/* The flags of a logical result, which are ready as soon as it is. */
static void set_result_flags(Emitter *emitter, int last_location, Argument result)
{
    int size = emitter->operands[0].size;
    for (int location = LOCATION_FLAGS; location <= last_location; location++)
        emit_assign(emitter, location, size,
                    emit_scalar(emitter, OP_FLAGS_SUB, size, result, constant(0)));
}

/* The row's operation on the last two operands. */
static Argument combine_sources(Emitter *emitter)
{
    int last = emitter->decoded->operand_count - 1;
    Argument first = emit_read(emitter, last - 1);
    Argument second = emit_read(emitter, last);
    return emit_timed(emitter, emit_scalar(emitter, emitter->row->opcode, emitter->operands[0].size,
                                           first, second));
}

void lift_logic(Emitter *emitter)
{
    const Operand *operands = emitter->operands;
    Opcode opcode = emitter->row->opcode;
    bool register_and_constant =
        operands[0].kind == OPERAND_REGISTER && operands[1].kind == OPERAND_IMMEDIATE;
    Argument result;
    if (opcode == OP_XOR && same_register(&operands[0], &operands[1]))
        result = constant(0);
    else if (register_and_constant && opcode != OP_XOR &&
             emit_read(emitter, 1).value == (opcode == OP_OR ? -1 : 0))
        result = emit_read(emitter, 1);
    else
        result = combine_sources(emitter);
    set_result_flags(emitter, LOCATION_CARRY, emit_write(emitter, 0, result));
}

void lift_test(Emitter *emitter)
{
    if (same_register(&emitter->operands[0], &emitter->operands[1]))
        emit_flags(emitter, OP_FLAGS_SUB, emitter->operands[0].size, emit_read(emitter, 0),
                   constant(0));
    else
        set_result_flags(emitter, LOCATION_CARRY, combine_sources(emitter));
}

void lift_not(Emitter *emitter)
{
    Argument value = emit_scalar(emitter, OP_XOR, emitter->operands[0].size, emit_read(emitter, 0),
                                 constant(-1));
    emit_write(emitter, 0, emit_timed(emitter, value));
}

void lift_flagless(Emitter *emitter)
{
    emit_write(emitter, 0, combine_sources(emitter));
}

/* The last operand as a count. Capstone leaves out a count of 1 that the opcode implies. */
static Argument read_count(Emitter *emitter)
{
    int last = emitter->decoded->operand_count - 1;
    Argument count = last > 0 ? emit_read(emitter, last) : constant(1);
    if (count.kind == ARGUMENT_CONSTANT)
        count.value &= count_mask(emitter->operands[0].size);
    return count;
}

/* A count of zero in a register would keep the flags, but compiled code never relies on that, and
 * reading them would tie each shift to the one before. The overflow flag, which is defined only
 * for a count of 1, reads as clear after a shift to the right. */
void lift_shift(Emitter *emitter)
{
    Opcode opcode = emitter->row->opcode;
    int size = emitter->operands[0].size;
    Argument value = emit_read(emitter, 0);
    Argument count = read_count(emitter);
    bool sets_result_flags = false;
    if (count.kind != ARGUMENT_CONSTANT || count.value >= INT64_C(8) * size) {
        emit_flags(emitter, OP_OTHER, size, value, count);
    } else if (count.value == 1 && opcode == OP_SHIFT_LEFT) {
        emit_flags(emitter, OP_FLAGS_ADD, size, value, value);
    } else if (count.value > 0) {
        int last_out = opcode == OP_SHIFT_LEFT ? 8 * size - (int)count.value : (int)count.value - 1;
        emit_carry(emitter, size, emit_scalar(emitter, OP_AND, size, value, single_bit(last_out)));
        sets_result_flags = true;
    }
    value = emit_timed(emitter, emit_scalar(emitter, opcode, size, value, count));
    value = emit_write(emitter, 0, value);
    if (sets_result_flags)
        set_result_flags(emitter, LOCATION_FLAGS, value);
}

/* The overflow flag is left as it was. */
void lift_rotate(Emitter *emitter)
{
    int variant = emitter->row->variant;
    int size = emitter->operands[0].size;
    Argument value = emit_read(emitter, variant & ROTATE_KEEPS_FLAGS ? 1 : 0);
    Argument count = read_count(emitter);
    if (!(variant & ROTATE_KEEPS_FLAGS))
        emit_assign(emitter, LOCATION_CARRY, size,
                    emit_scalar(emitter, OP_OTHER, size, value, count));
    if (count.kind == ARGUMENT_CONSTANT)
        count.value = (variant & ROTATE_RIGHT ? -count.value : count.value) & (8 * size - 1);
    else if (variant & ROTATE_RIGHT)
        count = emit_scalar(emitter, OP_SUB, 1, constant(0), count);
    value = emit_scalar(emitter, OP_ROTATE_LEFT, size, value, count);
    emit_write(emitter, 0, emit_timed(emitter, value));
}

void lift_rotate_carry(Emitter *emitter)
{
    int size = emitter->operands[0].size;
    Argument value = emit_read(emitter, 0);
    Argument count = read_count(emitter);
    Argument carry = emit_condition(emitter, CONDITION_BELOW);
    value = emit_timed(emitter, emit_lanes(emitter, OP_OTHER, size, size, value, count, carry));
    emit_assign(emitter, LOCATION_CARRY, size,
                emit_scalar(emitter, OP_OTHER, size, value, NO_ARGUMENT));
    emit_write(emitter, 0, value);
}

void lift_double_shift(Emitter *emitter)
{
    Opcode opcode = emitter->row->opcode;
    Opcode opposite = opcode == OP_SHIFT_LEFT ? OP_SHIFT_RIGHT : OP_SHIFT_LEFT;
    int size = emitter->operands[0].size;
    Argument value = emit_read(emitter, 0);
    Argument filler = emit_read(emitter, 1);
    Argument count = read_count(emitter);
    /* The filler moves in two steps, so that a count of zero moves all of it out. */
    Argument rest = emit_scalar(emitter, OP_SUB, 1, constant(8 * size - 1), count);
    filler = emit_scalar(emitter, opposite, size, filler, constant(1));
    filler = emit_scalar(emitter, opposite, size, filler, rest);
    Argument kept = emit_scalar(emitter, opcode, size, value, count);
    emit_flags(emitter, OP_OTHER, size, value, filler);
    emit_write(emitter, 0, emit_timed(emitter, emit_scalar(emitter, OP_OR, size, kept, filler)));
}

/* A bit number in a register reaches beyond the word that the operand names. */
static void address_word_of_bit(Emitter *emitter, Argument position)
{
    int size = emitter->operands[0].size;
    Argument address = emit_address(emitter);
    Argument offset = emit_sign_extend(emitter, position, size, 8);
    offset = emit_scalar(emitter, OP_SHIFT_RIGHT_SIGNED, 8, offset, constant(3));
    offset = emit_scalar(emitter, OP_AND, 8, offset, constant(-size));
    emitter->address = emit_scalar(emitter, OP_ADD, 8, address, offset);
}

void lift_bit_test(Emitter *emitter)
{
    Opcode opcode = emitter->row->opcode;
    int size = emitter->operands[0].size;
    Argument position = emit_read(emitter, 1);
    Argument bit = single_bit((int)(position.value & (8 * size - 1)));
    if (position.kind != ARGUMENT_CONSTANT) {
        if (is_memory(&emitter->operands[0]))
            address_word_of_bit(emitter, position);
        if (size == 2)
            position = emit_scalar(emitter, OP_AND, 1, position, constant(15));
        bit = emit_scalar(emitter, OP_SHIFT_LEFT, size, constant(1), position);
    }
    Argument value = emit_read(emitter, 0);
    emit_carry(emitter, size, emit_timed(emitter, emit_scalar(emitter, OP_AND, size, value, bit)));
    if (opcode != OP_COPY)
        emit_write(emitter, 0, emit_timed(emitter, emit_scalar(emitter, opcode, size, bit, value)));
}

/* popcnt clears the parity flag, which is not followed. */
void lift_count_bits(Emitter *emitter)
{
    Opcode opcode = emitter->row->opcode;
    int size = emitter->operands[0].size;
    Argument value = emit_read(emitter, 1);
    /* The carry says that the source of tzcnt or lzcnt was zero, that is, below 1. */
    Argument bound = constant(opcode == OP_COUNT_ONES ? 0 : 1);
    emit_assign(emitter, LOCATION_CARRY, size,
                emit_scalar(emitter, OP_FLAGS_SUB, size, value, bound));
    value = emit_timed(emitter, emit_scalar(emitter, opcode, size, value, NO_ARGUMENT));
    set_result_flags(emitter, LOCATION_FLAGS, emit_write(emitter, 0, value));
}

/* The result for a source of zero is undefined, so the old destination is not read. */
void lift_scan_bits(Emitter *emitter)
{
    Opcode opcode = emitter->row->opcode;
    int size = emitter->operands[0].size;
    Argument value = emit_read(emitter, 1);
    emit_flags(emitter, OP_FLAGS_SUB, size, value, constant(0));
    value = emit_timed(emitter, emit_scalar(emitter, opcode, size, value, NO_ARGUMENT));
    if (opcode == OP_LEADING_ZEROS)
        value = emit_scalar(emitter, OP_XOR, size, value, constant(8 * size - 1));
    emit_write(emitter, 0, value);
}

void lift_lowest_bit(Emitter *emitter)
{
    int size = emitter->operands[0].size;
    bool negates = emitter->row->variant == LOWEST_BIT_NEGATE;
    Argument value = emit_read(emitter, 1);
    Argument first = negates ? constant(0) : value;
    Argument second = negates ? value : constant(1);
    emit_assign(emitter, LOCATION_CARRY, size,
                emit_scalar(emitter, OP_FLAGS_SUB, size, first, second));
    Argument neighbour = emit_scalar(emitter, OP_SUB, size, first, second);
    value = emit_timed(emitter, emit_scalar(emitter, emitter->row->opcode, size, value, neighbour));
    set_result_flags(emitter, LOCATION_FLAGS, emit_write(emitter, 0, value));
}

/* A shift by one byte's worth of count, which gives zero once the count reaches the width. */
static Argument shift_saturating(Emitter *emitter, Opcode opcode, Argument value, Argument count)
{
    int size = emitter->operands[0].size;
    Argument shifted = emit_scalar(emitter, opcode, size, value, count);
    Argument fits =
        emit_test(emitter, CONDITION_BELOW, OP_FLAGS_SUB, 1, count, constant(INT64_C(8) * size));
    return emit_lanes(emitter, OP_SELECT, size, size, fits, shifted, constant(0));
}

void lift_bit_field(Emitter *emitter)
{
    int size = emitter->operands[0].size;
    Argument value = emit_read(emitter, 1);
    Argument length = emit_read(emitter, 2);
    if (emitter->row->variant == FIELD_ANYWHERE) {
        value = shift_saturating(emitter, OP_SHIFT_RIGHT, value, length);
        length = emit_extract(emitter, length, 1, 1);
    }
    Argument cleared = shift_saturating(emitter, OP_SHIFT_LEFT, constant(-1), length);
    emit_assign(emitter, LOCATION_CARRY, size,
                emit_scalar(emitter, OP_OTHER, size, length, NO_ARGUMENT));
    value = emit_timed(emitter, emit_scalar(emitter, OP_AND_NOT, size, cleared, value));
    set_result_flags(emitter, LOCATION_FLAGS, emit_write(emitter, 0, value));
}

void lift_swap_bytes(Emitter *emitter)
{
    Argument value = emit_read(emitter, emitter->decoded->operand_count - 1);
    value = emit_scalar(emitter, OP_SWAP_BYTES, emitter->operands[0].size, value, NO_ARGUMENT);
    emit_write(emitter, 0, emit_timed(emitter, value));
}

void lift_set_carry(Emitter *emitter)
{
    bool complements = emitter->row->opcode == OP_XOR;
    emit_carry(emitter, 1,
               complements ? emit_condition(emitter, CONDITION_ABOVE_EQUAL)
                           : constant(emitter->row->variant));
}
