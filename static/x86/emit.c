/* Appends the micro-operations of one instruction: operands, addresses, flags and masks. */
#include "static/x86/emit.h"

#include <glib.h>

MicroOp *emit_last(Emitter *emitter)
{
    return &emitter->ops[emitter->instruction->op_count - 1];
}

void emit_effect(Emitter *emitter, Opcode opcode, int size, int lane, Argument first,
                 Argument second, Argument third)
{
    g_assert(emitter->instruction->op_count < LIFTER_MAX_OPS);
    emitter->ops[emitter->instruction->op_count++] = (MicroOp){
        .opcode = opcode,
        .size = size,
        .lane = MIN(lane, size),
        .latency = opcode == OP_STORE ? LATENCY_STORE : LATENCY_FREE,
        .result = LOCATION_NONE,
        .arguments = {first, second, third},
    };
}

Argument emit_lanes(Emitter *emitter, Opcode opcode, int size, int lane, Argument first,
                    Argument second, Argument third)
{
    int temporary = LOCATION_TEMPORARY + emitter->temporary_count++;
    g_assert(temporary < LOCATION_LIMIT);
    emit_effect(emitter, opcode, size, lane, first, second, third);
    emit_last(emitter)->result = temporary;
    return held_in(temporary);
}

Argument emit_scalar(Emitter *emitter, Opcode opcode, int size, Argument first, Argument second)
{
    return emit_lanes(emitter, opcode, size, size, first, second, NO_ARGUMENT);
}

Argument emit_timed(Emitter *emitter, Argument value)
{
    emit_last(emitter)->latency = emitter->row->latency;
    return value;
}

Argument emit_extract(Emitter *emitter, Argument value, int offset, int size)
{
    return emit_scalar(emitter, OP_EXTRACT, size, value, constant(offset));
}

Argument emit_concat(Emitter *emitter, Argument low, int low_size, Argument high, int size)
{
    return emit_lanes(emitter, OP_CONCAT, size, low_size, low, high, NO_ARGUMENT);
}

Argument emit_insert(Emitter *emitter, Argument whole, int whole_size, Argument part, int offset,
                     int size)
{
    int end = offset + size;
    if (offset > 0)
        part = emit_concat(emitter, whole, offset, part, end);
    if (end >= whole_size)
        return part;
    Argument rest = emit_extract(emitter, whole, end, whole_size - end);
    return emit_concat(emitter, part, end, rest, whole_size);
}

Argument emit_sign_extend(Emitter *emitter, Argument value, int from_size, int size)
{
    return emit_lanes(emitter, OP_SIGN_EXTEND, size, from_size, value, NO_ARGUMENT, NO_ARGUMENT);
}

Argument emit_broadcast(Emitter *emitter, Argument value, int lane, int size)
{
    return emit_lanes(emitter, OP_BROADCAST, size, lane, value, NO_ARGUMENT, NO_ARGUMENT);
}

Argument emit_load(Emitter *emitter, Argument address, int size, int lane, Argument mask)
{
    Argument value = emit_lanes(emitter, OP_LOAD, size, lane, address, mask, NO_ARGUMENT);
    bool is_vector = size > 8 || emitter->operands[0].size > 8;
    emit_last(emitter)->latency = is_vector ? LATENCY_VECTOR_LOAD : LATENCY_LOAD;
    return value;
}

void emit_store(Emitter *emitter, Argument address, int size, Argument value)
{
    emit_effect(emitter, OP_STORE, size, size, address, value, NO_ARGUMENT);
}

void emit_ordered(Emitter *emitter)
{
    emit_effect(emitter, OP_ORDERED, 8, 8, NO_ARGUMENT, NO_ARGUMENT, NO_ARGUMENT);
}

static Argument add_term(Emitter *emitter, int size, Argument sum, Argument term)
{
    return sum.kind == ARGUMENT_NONE ? term : emit_scalar(emitter, OP_ADD, size, sum, term);
}

Argument emit_address_sum(Emitter *emitter, int size)
{
    const Address *address = &emitter->decoded->address;
    if (address->in_image)
        return (Argument){.kind = ARGUMENT_IMAGE_ADDRESS, .value = address->displacement};
    Argument sum = address->base == LOCATION_NONE ? NO_ARGUMENT : held_in(address->base);
    if (address->index < LOCATION_GENERAL_COUNT) {
        Argument index = held_in(address->index);
        if (address->scale > 1)
            index = emit_scalar(emitter, OP_MUL, size, index, constant(address->scale));
        sum = add_term(emitter, size, sum, index);
    }
    if (address->displacement != 0 || sum.kind == ARGUMENT_NONE)
        sum = add_term(emitter, size, sum, constant(address->displacement));
    return sum;
}

Argument emit_address(Emitter *emitter)
{
    if (emitter->address.kind != ARGUMENT_NONE)
        return emitter->address;
    const Address *address = &emitter->decoded->address;
    Argument sum = emit_address_sum(emitter, address->size);
    if (address->size < 8)
        sum = emit_scalar(emitter, OP_COPY, address->size, sum, NO_ARGUMENT);
    if (address->thread_local)
        sum = emit_scalar(emitter, OP_ADD, 8, held_in(LOCATION_THREAD_POINTER), sum);
    emitter->address = sum;
    return sum;
}

static bool is_last_result(Emitter *emitter, Argument value)
{
    return value.kind == ARGUMENT_LOCATION && value.location >= LOCATION_TEMPORARY &&
           emit_last(emitter)->result == value.location;
}

Argument emit_assign(Emitter *emitter, int location, int size, Argument value)
{
    if (!is_last_result(emitter, value) || emit_last(emitter)->size > size)
        emit_scalar(emitter, OP_COPY, size, value, NO_ARGUMENT);
    emit_last(emitter)->result = location;
    return held_in(location);
}

Argument emit_write_general(Emitter *emitter, int location, int size, Argument value)
{
    if (size >= 4)
        return emit_assign(emitter, location, size, value);
    emit_assign(emitter, location, 8, emit_insert(emitter, held_in(location), 8, value, 0, size));
    return value;
}

Argument emit_write(Emitter *emitter, int operand, Argument value)
{
    const Operand *target = &emitter->operands[operand];
    if (is_memory(target)) {
        emit_store(emitter, emit_address(emitter), target->size, value);
    } else if (target->high_byte) {
        Argument merged = emit_insert(emitter, held_in(target->location), 8, value, 1, 1);
        emit_assign(emitter, target->location, 8, merged);
    } else {
        return emit_write_general(emitter, target->location, target->size, value);
    }
    return value;
}

/* The decoders differ on whether an immediate narrower than 8 bytes keeps its sign. */
static int64_t sign_extended(int64_t value, int size)
{
    int spare_bits = size > 0 && size < 8 ? 64 - 8 * size : 0;
    return (int64_t)((uint64_t)value << spare_bits) >> spare_bits;
}

Argument emit_read(Emitter *emitter, int operand)
{
    const Operand *source = &emitter->operands[operand];
    if (is_memory(source))
        return emit_load(emitter, emit_address(emitter), source->size, source->size, NO_ARGUMENT);
    if (source->kind != OPERAND_REGISTER)
        return constant(sign_extended(source->immediate, emitter->operands[0].size));
    if (source->high_byte)
        return emit_extract(emitter, held_in(source->location), 1, 1);
    return held_in(source->location);
}

void emit_flags(Emitter *emitter, Opcode opcode, int size, Argument first, Argument second)
{
    for (int location = LOCATION_FLAGS; location <= LOCATION_CARRY; location++)
        emit_assign(emitter, location, size,
                    emit_timed(emitter, emit_scalar(emitter, opcode, size, first, second)));
}

void emit_carry(Emitter *emitter, int size, Argument value)
{
    Argument borrow = emit_scalar(emitter, OP_FLAGS_SUB, size, constant(0), value);
    emit_assign(emitter, LOCATION_CARRY, size, borrow);
}

static Argument read_condition(Emitter *emitter, Condition condition, Argument flags,
                               Argument carry)
{
    bool only_carry = condition == CONDITION_BELOW || condition == CONDITION_ABOVE_EQUAL;
    bool both = condition == CONDITION_BELOW_EQUAL || condition == CONDITION_ABOVE;
    Argument truth = emit_scalar(emitter, OP_CONDITION, 1, only_carry ? NO_ARGUMENT : flags,
                                 only_carry || both ? carry : NO_ARGUMENT);
    emit_last(emitter)->condition = condition;
    return truth;
}

Argument emit_condition(Emitter *emitter, Condition condition)
{
    return read_condition(emitter, condition, held_in(LOCATION_FLAGS), held_in(LOCATION_CARRY));
}

Argument emit_test(Emitter *emitter, Condition condition, Opcode opcode, int size, Argument first,
                   Argument second)
{
    Argument flags = emit_scalar(emitter, opcode, size, first, second);
    return read_condition(emitter, condition, flags, flags);
}

int emit_last_source(const Emitter *emitter)
{
    int operand = emitter->decoded->operand_count - 1;
    while (operand > 0 && emitter->operands[operand].kind == OPERAND_IMMEDIATE)
        operand--;
    return operand;
}

int emit_vector_size(const Emitter *emitter)
{
    return emitter->row->scalar ? emitter->row->lane : emitter->operands[0].size;
}

static Argument write_mask(Emitter *emitter)
{
    if (emitter->decoded->mask == LOCATION_NONE)
        return NO_ARGUMENT;
    Argument mask = held_in(emitter->decoded->mask);
    return emitter->row->scalar ? emit_scalar(emitter, OP_AND, 1, mask, constant(1)) : mask;
}

/* The size that a broadcast memory operand is widened to. */
static int broadcast_size(const Emitter *emitter)
{
    const Semantics *row = emitter->row;
    int size = MAX(emitter->operands[0].size, emitter->operands[1].size);
    return MAX(16, row->source_lane > row->lane ? MIN(2 * size, 64) : size);
}

static Argument read_vector(Emitter *emitter, int operand, bool masked)
{
    const Semantics *row = emitter->row;
    const Operand *source = &emitter->operands[operand];
    if (!is_memory(source))
        return emit_read(emitter, operand);
    Argument address = emit_address(emitter);
    if (emitter->decoded->broadcast) {
        Argument element = emit_load(emitter, address, source->size, source->size, NO_ARGUMENT);
        return emit_broadcast(emitter, element, source->size, broadcast_size(emitter));
    }
    int lane = row->source_lane ? row->source_lane : row->lane;
    /* Capstone gives some scalar operands the size of the whole register. */
    int size = row->scalar ? lane : source->size;
    return emit_load(emitter, address, size, lane, masked ? write_mask(emitter) : NO_ARGUMENT);
}

Argument emit_read_whole(Emitter *emitter, int operand)
{
    return read_vector(emitter, operand, false);
}

Argument emit_read_lanes(Emitter *emitter, int operand)
{
    return read_vector(emitter, operand, true);
}

void emit_write_lanes(Emitter *emitter, int size, Argument value)
{
    const Operand *target = &emitter->operands[0];
    int lane = emitter->row->lane;
    Argument mask = write_mask(emitter);
    if (is_memory(target)) {
        emit_effect(emitter, OP_STORE, size, lane, emit_address(emitter), value, mask);
        return;
    }
    if (mask.kind != ARGUMENT_NONE && target->location >= LOCATION_MASK) {
        value = emit_scalar(emitter, OP_AND, 8, value, mask);
    } else if (mask.kind != ARGUMENT_NONE) {
        Argument kept = emitter->decoded->zeroing ? constant(0) : held_in(target->location);
        value = emit_lanes(emitter, OP_SELECT, size, lane, mask, value, kept);
    }
    emit_assign(emitter, target->location, size, value);
}
