/* Turns machine code into micro-operations, one instruction at a time. */
#pragma once

#include "static/ir/micro_op.h"

#include <stddef.h>

enum { LIFTER_MAX_OPS = 48 };

/* Bytes of code and the address of the first. */
typedef struct {
    const uint8_t *bytes;
    size_t size;
    uint64_t address;
} CodeSpan;

/* Not for sharing between threads. */
typedef struct Lifter Lifter;

Lifter *lifter_new(void);
void lifter_free(Lifter *lifter);

/* Lifts the first instruction of `code`, with its operations in `ops`. Bytes that do not decode
 * give false, and an instruction of one byte that stops. */
bool lifter_lift(Lifter *lifter, CodeSpan code, Instruction *instruction,
                 MicroOp ops[LIFTER_MAX_OPS]);
/* A quicker way to everything but the operations, of which only the count is given. */
bool lifter_skim(Lifter *lifter, CodeSpan code, Instruction *instruction);
/* The first instruction of `code` in assembly language. The caller frees it. */
char *lifter_text(CodeSpan code);

static inline void code_span_advance(CodeSpan *code, size_t bytes)
{
    code->bytes += bytes;
    code->size -= bytes;
    code->address += bytes;
}
