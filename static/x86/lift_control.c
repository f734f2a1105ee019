/* Lifts control flow, the stack, string moves, system instructions and the x87. */
#include "static/x86/forms.h"

enum { X87_REGISTER_SIZE = 16 };

void lift_unknown(Emitter *emitter)
{
    emit_effect(emitter, OP_UNKNOWN, 8, 8, NO_ARGUMENT, NO_ARGUMENT, NO_ARGUMENT);
}

void lift_nothing(Emitter *emitter)
{
    (void)emitter;
}

void lift_transfer(Emitter *emitter)
{
    Instruction *instruction = emitter->instruction;
    const Operand *target = &emitter->operands[0];
    instruction->flow = emitter->row->variant;
    if (instruction->flow != FLOW_JUMP && instruction->flow != FLOW_CALL)
        return;
    if (target->kind == OPERAND_IMMEDIATE) {
        instruction->target = target->immediate;
    } else if (is_memory(target)) {
        Argument address = emit_address(emitter);
        if (address.kind != ARGUMENT_LOCATION)
            instruction->slot = address.value;
        instruction->decider = emit_load(emitter, address, 8, 8, NO_ARGUMENT).location;
    } else {
        instruction->decider =
            emit_scalar(emitter, OP_COPY, 8, emit_read(emitter, 0), NO_ARGUMENT).location;
    }
}

static void branch_if(Emitter *emitter, Argument truth)
{
    emitter->instruction->flow = FLOW_BRANCH;
    emitter->instruction->target = emitter->operands[0].immediate;
    emitter->instruction->decider = truth.location;
}

void lift_branch(Emitter *emitter)
{
    branch_if(emitter, emit_condition(emitter, emitter->row->condition));
}

void lift_branch_on_count(Emitter *emitter)
{
    const Semantics *row = emitter->row;
    int size = emitter->decoded->address.size;
    if (row->variant)
        emit_assign(emitter, RCX, size,
                    emit_scalar(emitter, OP_SUB, size, held_in(RCX), constant(row->variant)));
    branch_if(emitter,
              emit_test(emitter, row->condition, OP_FLAGS_SUB, size, held_in(RCX), constant(0)));
}

static Argument read_outside_state(Emitter *emitter, int size)
{
    return emit_scalar(emitter, OP_ORDERED, size, NO_ARGUMENT, NO_ARGUMENT);
}

void lift_unknown_branch(Emitter *emitter)
{
    lift_unknown(emitter);
    branch_if(emitter, emit_condition(emitter, CONDITION_OTHER));
}

static Argument advance(Emitter *emitter, int location, Argument bytes)
{
    return emit_assign(emitter, location, 8,
                       emit_scalar(emitter, OP_ADD, 8, held_in(location), bytes));
}

void lift_push(Emitter *emitter)
{
    Argument value = emit_read(emitter, 0);
    if (value.kind == ARGUMENT_LOCATION && value.location == RSP)
        value = emit_scalar(emitter, OP_COPY, 8, value, NO_ARGUMENT);
    emit_store(emitter, advance(emitter, RSP, constant(-8)), 8, value);
}

static Argument pop_value(Emitter *emitter)
{
    Argument value = emit_load(emitter, held_in(RSP), 8, 8, NO_ARGUMENT);
    advance(emitter, RSP, constant(8));
    return value;
}

void lift_pop(Emitter *emitter)
{
    emit_write(emitter, 0, pop_value(emitter));
}

void lift_leave(Emitter *emitter)
{
    emit_assign(emitter, RSP, 8, held_in(RBP));
    emit_assign(emitter, RBP, 8, pop_value(emitter));
}

/* movs and stos. They run upwards: the ABI says so, and `std` is an unknown instruction. */
void lift_string_of(Emitter *emitter, Opcode opcode, int size)
{
    bool copies = opcode == OP_COPY_MEMORY;
    Argument source = held_in(copies ? RSI : RAX);
    Argument bytes = constant(size);
    if (emitter->decoded->address.size != 8) {
        lift_unknown(emitter);
        return;
    }
    if (emitter->decoded->repeated) {
        bytes = emit_scalar(emitter, OP_MUL, 8, held_in(RCX), bytes);
        emit_effect(emitter, opcode, 8, size, held_in(RDI), source, bytes);
        emit_assign(emitter, RCX, 8, constant(0));
    } else {
        emit_store(emitter, held_in(RDI), size,
                   copies ? emit_load(emitter, source, size, size, NO_ARGUMENT) : source);
    }
    advance(emitter, RDI, bytes);
    if (copies)
        advance(emitter, RSI, bytes);
}

void lift_string(Emitter *emitter)
{
    lift_string_of(emitter, emitter->row->opcode, emitter->row->lane);
}

void lift_system(Emitter *emitter)
{
    Argument state = read_outside_state(emitter, 4);
    for (int location = RAX; location <= RBX; location++)
        if (emitter->row->variant & 1 << location)
            emit_assign(emitter, location, 4,
                        emit_scalar(emitter, OP_OTHER, 4, state, constant(location)));
}

void lift_system_call(Emitter *emitter)
{
    Argument more = emit_lanes(emitter, OP_OTHER, 8, 8, held_in(R10), held_in(R8), held_in(R9));
    Argument first = emit_lanes(emitter, OP_OTHER, 8, 8, held_in(RDI), held_in(RSI), held_in(RDX));
    emit_assign(emitter, RAX, 8, emit_lanes(emitter, OP_ORDERED, 8, 8, held_in(RAX), first, more));
    emit_assign(emitter, RCX, 8, emit_scalar(emitter, OP_OTHER, 8, held_in(RAX), constant(RCX)));
    emit_assign(emitter, R11, 8, emit_scalar(emitter, OP_OTHER, 8, held_in(RAX), constant(R11)));
}

/* Outside state goes to the flags, and to the operand if there is one. */
void lift_system_value(Emitter *emitter)
{
    Argument state = read_outside_state(emitter, 8);
    emit_flags(emitter, OP_OTHER, 8, state, NO_ARGUMENT);
    if (emitter->decoded->operand_count > 0)
        emit_write(emitter, 0, state);
}

/* The rounding mode and the exception flags are each thread's own, and are not followed. */
void lift_read_control(Emitter *emitter)
{
    emit_write(emitter, 0, emit_scalar(emitter, OP_OTHER, 4, NO_ARGUMENT, NO_ARGUMENT));
}

void lift_write_control(Emitter *emitter)
{
    emit_read(emitter, 0);
}

static Argument mix_float_stack(Emitter *emitter, int size, Argument first, Argument second)
{
    return emit_timed(emitter, emit_lanes(emitter, OP_OTHER, size, size,
                                          held_in(LOCATION_FLOAT_STACK), first, second));
}

static void update_float_stack(Emitter *emitter, Argument first, Argument second)
{
    emit_assign(emitter, LOCATION_FLOAT_STACK, X87_REGISTER_SIZE,
                mix_float_stack(emitter, X87_REGISTER_SIZE, first, second));
}

void lift_x87(Emitter *emitter)
{
    bool loads = is_memory(&emitter->operands[0]);
    update_float_stack(emitter, loads ? emit_read(emitter, 0) : NO_ARGUMENT, NO_ARGUMENT);
}

void lift_x87_store(Emitter *emitter)
{
    const Operand *target = &emitter->operands[0];
    if (is_memory(target) || target->location != LOCATION_FLOAT_STACK)
        emit_write(emitter, 0, mix_float_stack(emitter, target->size, NO_ARGUMENT, NO_ARGUMENT));
    update_float_stack(emitter, NO_ARGUMENT, NO_ARGUMENT);
}

void lift_x87_compare(Emitter *emitter)
{
    emit_flags(emitter, OP_OTHER, X87_REGISTER_SIZE, held_in(LOCATION_FLOAT_STACK), NO_ARGUMENT);
    update_float_stack(emitter, NO_ARGUMENT, NO_ARGUMENT);
}

void lift_x87_select(Emitter *emitter)
{
    update_float_stack(emitter, emit_condition(emitter, emitter->row->condition), NO_ARGUMENT);
}
