/* Appends the micro-operations of one instruction: operands, addresses, flags and masks. */
#pragma once

#include "static/x86/decode.h"
#include "static/x86/registers.h"

typedef struct Emitter Emitter;

/* A row of the semantics table. The form is the function that reads the other columns. */
typedef struct {
    void (*form)(Emitter *emitter);
    uint8_t opcode;      /* Opcode */
    uint8_t lane;        /* bytes in a lane of the result; 0 where the operands say */
    uint8_t latency;     /* LatencyClass */
    uint8_t source_lane; /* where it differs from `lane` */
    uint8_t condition;   /* Condition */
    uint8_t variant;     /* its meaning is the form's */
    bool scalar;         /* only the lowest lane counts */
} Semantics;

struct Emitter {
    const Decoded *decoded;
    const Operand *operands;
    const Semantics *row;
    Instruction *instruction;
    MicroOp *ops;
    int temporary_count;
    Argument address; /* of the memory operand, once it is computed */
};

#define NO_ARGUMENT ((Argument){.kind = ARGUMENT_NONE})

static inline Argument constant(int64_t value)
{
    return (Argument){.kind = ARGUMENT_CONSTANT, .value = value};
}

static inline Argument held_in(int location)
{
    return (Argument){.kind = ARGUMENT_LOCATION, .location = location};
}

static inline bool is_memory(const Operand *operand)
{
    return operand->kind == OPERAND_MEMORY;
}

static inline bool same_register(const Operand *first, const Operand *second)
{
    return first->kind == OPERAND_REGISTER && second->kind == OPERAND_REGISTER &&
           first->location == second->location && first->high_byte == second->high_byte;
}

/* These give the temporary that holds the result. */
Argument emit_lanes(Emitter *emitter, Opcode opcode, int size, int lane, Argument first,
                    Argument second, Argument third);
Argument emit_scalar(Emitter *emitter, Opcode opcode, int size, Argument first, Argument second);
Argument emit_extract(Emitter *emitter, Argument value, int offset, int size);
Argument emit_concat(Emitter *emitter, Argument low, int low_size, Argument high, int size);
/* `whole` with `size` bytes at `offset` replaced. */
Argument emit_insert(Emitter *emitter, Argument whole, int whole_size, Argument part, int offset,
                     int size);
Argument emit_sign_extend(Emitter *emitter, Argument value, int from_size, int size);
Argument emit_broadcast(Emitter *emitter, Argument value, int lane, int size);
Argument emit_load(Emitter *emitter, Argument address, int size, int lane, Argument mask);
Argument emit_address(Emitter *emitter);
/* The memory operand's address, in arithmetic of `size` bytes and without a vector index. */
Argument emit_address_sum(Emitter *emitter, int size);

/* An operation that has no result. */
void emit_effect(Emitter *emitter, Opcode opcode, int size, int lane, Argument first,
                 Argument second, Argument third);
void emit_store(Emitter *emitter, Argument address, int size, Argument value);
void emit_ordered(Emitter *emitter);

MicroOp *emit_last(Emitter *emitter);
/* Puts the row's latency on the last operation, and passes `value` on. */
Argument emit_timed(Emitter *emitter, Argument value);

/* Writing may use up a temporary, so these three give what holds the value afterwards. */
Argument emit_assign(Emitter *emitter, int location, int size, Argument value);
/* A write of one or two bytes keeps the rest of the register. */
Argument emit_write_general(Emitter *emitter, int location, int size, Argument value);
Argument emit_write(Emitter *emitter, int operand, Argument value);
Argument emit_read(Emitter *emitter, int operand);

/* Sets every flag, the carry included. */
void emit_flags(Emitter *emitter, Opcode opcode, int size, Argument first, Argument second);
/* Sets the carry where `value` is not zero. */
void emit_carry(Emitter *emitter, int size, Argument value);
Argument emit_condition(Emitter *emitter, Condition condition);
/* Whether `condition` holds of a comparison that leaves the flags alone. */
Argument emit_test(Emitter *emitter, Condition condition, Opcode opcode, int size, Argument first,
                   Argument second);

/* The last operand that is not an immediate. */
int emit_last_source(const Emitter *emitter);
/* Bytes of the result: the row's lane for a scalar, else the destination's. */
int emit_vector_size(const Emitter *emitter);
/* Reads all of an operand, whatever the write mask. */
Argument emit_read_whole(Emitter *emitter, int operand);
/* Reads the lanes of an operand that the write mask selects. */
Argument emit_read_lanes(Emitter *emitter, int operand);
/* Writes the lanes of the destination that the write mask selects. */
void emit_write_lanes(Emitter *emitter, int size, Argument value);
