/* The concrete result of one scalar operation. */
#pragma once

#include "static/ir/micro_op.h"

static inline uint64_t truncate_to(uint64_t bits, int size)
{
    return size >= 8 ? bits : bits & ((UINT64_C(1) << (8 * size)) - 1);
}

static inline int64_t sign_extend_from(uint64_t bits, int size)
{
    int unused = size >= 8 || size <= 0 ? 0 : 64 - 8 * size;
    return (int64_t)(bits << unused) >> unused;
}

typedef struct {
    uint8_t opcode, size, lane, condition;
} Operation;

static inline Operation operation_of(const MicroOp *op)
{
    return (Operation){op->opcode, op->size, op->lane, op->condition};
}

/* False where the operation is not a scalar function of its arguments, or would trap. */
bool fold_operation(Operation operation, const uint64_t arguments[3], uint64_t *result);
/* Whether a condition holds after an OP_FLAGS_ operation on two arguments. */
bool fold_condition(Operation flags, uint64_t first, uint64_t second, Condition condition);

Condition condition_negated(Condition condition);
/* The same test with its arguments exchanged. */
Condition condition_swapped(Condition condition);
