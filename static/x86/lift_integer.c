/* Lifts moves and arithmetic on the general registers. */
#include "static/x86/forms.h"

#include <glib.h>

static Opcode flags_opcode(Opcode opcode)
{
    return opcode == OP_ADD ? OP_FLAGS_ADD : OP_FLAGS_SUB;
}

/* By the ABI, the word that the thread pointer points at is the thread pointer. */
static bool reads_thread_pointer(const Emitter *emitter)
{
    const Address *address = &emitter->decoded->address;
    return address->thread_local && is_memory(&emitter->operands[1]) &&
           emitter->operands[1].size == 8 && address->base == LOCATION_NONE &&
           address->index == LOCATION_NONE && address->displacement == 0;
}

void lift_move(Emitter *emitter)
{
    const Operand *source = &emitter->operands[1];
    Argument value =
        reads_thread_pointer(emitter) ? held_in(LOCATION_THREAD_POINTER) : emit_read(emitter, 1);
    if (source->kind == OPERAND_REGISTER && source->size < emitter->operands[0].size)
        value =
            emit_timed(emitter, emit_scalar(emitter, OP_COPY, source->size, value, NO_ARGUMENT));
    emit_write(emitter, 0, value);
}

void lift_sign_extend(Emitter *emitter)
{
    const Operand *operands = emitter->operands;
    Argument value =
        emit_sign_extend(emitter, emit_read(emitter, 1), operands[1].size, operands[0].size);
    emit_write(emitter, 0, is_memory(&operands[1]) ? value : emit_timed(emitter, value));
}

void lift_widen_accumulator(Emitter *emitter)
{
    int size = emitter->row->lane;
    Argument value = emit_sign_extend(emitter, held_in(RAX), size / 2, size);
    emit_write_general(emitter, RAX, size, emit_timed(emitter, value));
}

void lift_spread_sign(Emitter *emitter)
{
    int size = emitter->row->lane;
    Argument sign =
        emit_scalar(emitter, OP_SHIFT_RIGHT_SIGNED, size, held_in(RAX), constant(8 * size - 1));
    emit_write_general(emitter, RDX, size, emit_timed(emitter, sign));
}

void lift_load_address(Emitter *emitter)
{
    int size = MIN(emitter->operands[0].size, emitter->decoded->address.size);
    Argument sum = emit_address_sum(emitter, size);
    if (emitter->instruction->op_count == 0)
        sum = emit_scalar(emitter, OP_COPY, size, sum, NO_ARGUMENT);
    emit_write(emitter, 0, emit_timed(emitter, sum));
}

/* Writes the sum or difference to the first operand, and sets every flag. */
static void add_or_subtract(Emitter *emitter, Argument first, Argument second)
{
    Opcode opcode = emitter->row->opcode;
    int size = emitter->operands[0].size;
    emit_flags(emitter, flags_opcode(opcode), size, first, second);
    emit_write(emitter, 0, emit_timed(emitter, emit_scalar(emitter, opcode, size, first, second)));
}

static bool subtracts_itself(const Emitter *emitter)
{
    return emitter->row->opcode == OP_SUB &&
           same_register(&emitter->operands[0], &emitter->operands[1]);
}

void lift_arithmetic(Emitter *emitter)
{
    if (subtracts_itself(emitter)) {
        add_or_subtract(emitter, constant(0), constant(0));
        return;
    }
    Argument first = emit_read(emitter, 0);
    add_or_subtract(emitter, first, emit_read(emitter, 1));
}

void lift_compare(Emitter *emitter)
{
    Argument first = emit_read(emitter, 0);
    emit_flags(emitter, OP_FLAGS_SUB, emitter->operands[0].size, first, emit_read(emitter, 1));
}

void lift_step(Emitter *emitter)
{
    Opcode opcode = emitter->row->opcode;
    int size = emitter->operands[0].size;
    Argument value = emit_read(emitter, 0);
    Argument flags = emit_scalar(emitter, flags_opcode(opcode), size, value, constant(1));
    emit_assign(emitter, LOCATION_FLAGS, size, emit_timed(emitter, flags));
    value = emit_scalar(emitter, opcode, size, value, constant(1));
    emit_write(emitter, 0, emit_timed(emitter, value));
}

void lift_negate(Emitter *emitter)
{
    add_or_subtract(emitter, constant(0), emit_read(emitter, 0));
}

/* Gives first + second + carry, or the difference, and sets the carry alone. */
static Argument carry_through(Emitter *emitter, Argument first, Argument second, Argument carry)
{
    Opcode opcode = emitter->row->opcode;
    Opcode flags = flags_opcode(opcode);
    int size = emitter->operands[0].size;
    Argument partial = emit_scalar(emitter, opcode, size, first, second);
    Argument early = emit_test(emitter, CONDITION_BELOW, flags, size, first, second);
    Argument late = emit_test(emitter, CONDITION_BELOW, flags, size, partial, carry);
    emit_carry(emitter, 1, emit_timed(emitter, emit_scalar(emitter, OP_OR, 1, early, late)));
    return emit_timed(emitter, emit_scalar(emitter, opcode, size, partial, carry));
}

void lift_with_carry(Emitter *emitter)
{
    int size = emitter->operands[0].size;
    Argument carry = emit_condition(emitter, CONDITION_BELOW);
    if (subtracts_itself(emitter)) {
        add_or_subtract(emitter, constant(0), carry);
        return;
    }
    Argument first = emit_read(emitter, 0);
    Argument second = emit_read(emitter, 1);
    if (second.kind == ARGUMENT_CONSTANT && second.value == 0) {
        add_or_subtract(emitter, first, carry);
        return;
    }
    emit_assign(emitter, LOCATION_FLAGS, size,
                emit_lanes(emitter, OP_OTHER, size, size, first, second, carry));
    emit_write(emitter, 0, carry_through(emitter, first, second, carry));
}

/* adcx and adox, which chain through the one flag that the row's condition reads. */
void lift_add_chain(Emitter *emitter)
{
    int size = emitter->operands[0].size;
    Argument carry = emit_condition(emitter, emitter->row->condition);
    Argument first = emit_read(emitter, 0);
    Argument second = emit_read(emitter, 1);
    if (emitter->row->condition == CONDITION_BELOW) {
        emit_write(emitter, 0, carry_through(emitter, first, second, carry));
        return;
    }
    emit_assign(emitter, LOCATION_FLAGS, size,
                emit_lanes(emitter, OP_OTHER, size, size, first, second, held_in(LOCATION_FLAGS)));
    Argument sum = emit_scalar(emitter, OP_ADD, size, first, second);
    emit_write(emitter, 0, emit_timed(emitter, emit_scalar(emitter, OP_ADD, size, sum, carry)));
}

/* Writes the two halves of a product, or a quotient and its remainder. */
static void write_accumulator_pair(Emitter *emitter, int size, Argument low, Argument high)
{
    if (size == 1) {
        emit_write_general(emitter, RAX, 2, emit_concat(emitter, low, 1, high, 2));
        return;
    }
    emit_write_general(emitter, RDX, size, high);
    emit_write_general(emitter, RAX, size, low);
}

static void multiply_accumulator(Emitter *emitter)
{
    Opcode opcode = emitter->row->opcode;
    int size = emitter->operands[0].size;
    Argument factor = emit_read(emitter, 0);
    Argument low = emit_timed(emitter, emit_scalar(emitter, OP_MUL, size, held_in(RAX), factor));
    Argument high = emit_timed(emitter, emit_scalar(emitter, opcode, size, held_in(RAX), factor));
    Argument extension = constant(0);
    if (opcode == OP_MUL_HIGH_SIGNED)
        extension = emit_scalar(emitter, OP_SHIFT_RIGHT_SIGNED, size, low, constant(8 * size - 1));
    /* Doubling a lone sign bit sets both the carry and the overflow flag. */
    Argument lost = emit_test(emitter, CONDITION_NOT_EQUAL, OP_FLAGS_SUB, size, high, extension);
    Argument sign = emit_scalar(emitter, OP_SHIFT_LEFT, 1, lost, constant(7));
    emit_flags(emitter, OP_FLAGS_ADD, 1, sign, sign);
    write_accumulator_pair(emitter, size, low, high);
}

void lift_multiply(Emitter *emitter)
{
    int count = emitter->decoded->operand_count;
    if (count < 2) {
        multiply_accumulator(emitter);
        return;
    }
    int size = emitter->operands[0].size;
    Argument first = emit_read(emitter, count - 2);
    Argument second = emit_read(emitter, count - 1);
    emit_flags(emitter, OP_OTHER, size, first, second);
    emit_write(emitter, 0, emit_timed(emitter, emit_scalar(emitter, OP_MUL, size, first, second)));
}

void lift_multiply_flagless(Emitter *emitter)
{
    int size = emitter->operands[0].size;
    Argument factor = emit_read(emitter, 2);
    Argument high =
        emit_timed(emitter, emit_scalar(emitter, OP_MUL_HIGH_UNSIGNED, size, held_in(RDX), factor));
    Argument low = emit_timed(emitter, emit_scalar(emitter, OP_MUL, size, held_in(RDX), factor));
    emit_write(emitter, 1, low);
    emit_write(emitter, 0, high);
}

/* The dividend's upper half is a third argument, so that long division, which carries its
 * remainder there, still shows its dependence. */
void lift_divide(Emitter *emitter)
{
    bool is_signed = emitter->row->opcode == OP_DIV_SIGNED;
    const Opcode opcodes[] = {emitter->row->opcode, is_signed ? OP_REM_SIGNED : OP_REM_UNSIGNED};
    int size = emitter->operands[0].size;
    Argument divisor = emit_read(emitter, 0);
    Argument upper = size == 1 ? emit_extract(emitter, held_in(RAX), 1, 1) : held_in(RDX);
    Argument results[2];
    for (int index = 0; index < 2; index++) {
        results[index] =
            emit_lanes(emitter, opcodes[index], size, size, held_in(RAX), divisor, upper);
        emit_last(emitter)->latency = size == 8 ? LATENCY_DIVIDE_64 : LATENCY_DIVIDE_32;
    }
    write_accumulator_pair(emitter, size, results[0], results[1]);
    emit_flags(emitter, OP_OTHER, size, NO_ARGUMENT, NO_ARGUMENT);
}

void lift_conditional_move(Emitter *emitter)
{
    int size = emitter->operands[0].size;
    Argument moved = emit_read(emitter, 1);
    Argument truth = emit_condition(emitter, emitter->row->condition);
    Argument value =
        emit_lanes(emitter, OP_SELECT, size, size, truth, moved, emit_read(emitter, 0));
    emit_write(emitter, 0, emit_timed(emitter, value));
}

void lift_set(Emitter *emitter)
{
    emit_write(emitter, 0, emit_timed(emitter, emit_condition(emitter, emitter->row->condition)));
}

/* An operand's value, safe from later writes to its register. */
static Argument read_snapshot(Emitter *emitter, int operand)
{
    Argument value = emit_read(emitter, operand);
    return emit_scalar(emitter, OP_COPY, emitter->operands[operand].size, value, NO_ARGUMENT);
}

void lift_exchange(Emitter *emitter)
{
    const Operand *operands = emitter->operands;
    if (same_register(&operands[0], &operands[1]) && operands[0].size != 4)
        return;
    /* Memory is written first, while the registers still give its address. */
    int first = is_memory(&operands[1]) ? 1 : 0;
    if (is_memory(&operands[first]))
        emit_ordered(emitter);
    Argument old = read_snapshot(emitter, first);
    emit_write(emitter, first, emit_read(emitter, 1 - first));
    emit_write(emitter, 1 - first, old);
}

void lift_exchange_add(Emitter *emitter)
{
    Argument old = read_snapshot(emitter, 0);
    add_or_subtract(emitter, old, emit_read(emitter, 1));
    if (!same_register(&emitter->operands[0], &emitter->operands[1]))
        emit_write(emitter, 1, old);
}

void lift_compare_exchange(Emitter *emitter)
{
    if (!is_memory(&emitter->operands[0])) {
        lift_unknown(emitter);
        return;
    }
    int size = emitter->operands[0].size;
    Argument old = read_snapshot(emitter, 0);
    emit_flags(emitter, OP_FLAGS_SUB, size, held_in(RAX), old);
    Argument equal = emit_condition(emitter, CONDITION_EQUAL);
    Argument offered = emit_read(emitter, 1);
    emit_write(emitter, 0, emit_lanes(emitter, OP_SELECT, size, size, equal, offered, old));
    /* Success leaves all of rax alone, where a write of four bytes would clear the rest. */
    if (size == 4)
        emit_assign(emitter, RAX, 8,
                    emit_lanes(emitter, OP_SELECT, 8, 8, equal, held_in(RAX), old));
    else
        emit_write_general(emitter, RAX, size, old);
}

void lift_compare_exchange_pair(Emitter *emitter)
{
    int half = emitter->row->lane;
    int size = 2 * half;
    Argument address = emit_address(emitter);
    Argument old = emit_load(emitter, address, size, half, NO_ARGUMENT);
    Argument expected = emit_concat(emitter, held_in(RAX), half, held_in(RDX), size);
    Argument offered = emit_concat(emitter, held_in(RBX), half, held_in(RCX), size);
    emit_store(emitter, address, size,
               emit_lanes(emitter, OP_OTHER, size, size, old, expected, offered));
    emit_assign(emitter, LOCATION_FLAGS, size, emit_scalar(emitter, OP_OTHER, size, old, expected));
    emit_assign(emitter, RAX, half, old);
    emit_assign(emitter, RDX, half, emit_extract(emitter, old, half, half));
}
