/* One row of call frame information: the rules that give a frame's caller. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* DWARF's numbers for x86-64: rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15, then rip. */
enum {
    CFI_FRAME_POINTER = 6,
    CFI_STACK_POINTER = 7,
    CFI_PROGRAM_COUNTER = 16,
    CFI_REGISTER_COUNT = 17,
    CFI_BASE_CFA = CFI_REGISTER_COUNT, /* as a rule's base: the canonical frame address */
};

typedef enum {
    CFI_RULE_UNKNOWN,   /* clobbered by the call, or an expression that has no flat form */
    CFI_RULE_UNDEFINED, /* for the program counter: this is the outermost frame */
    CFI_RULE_SAME,
    CFI_RULE_VALUE, /* base + offset */
    CFI_RULE_LOAD,  /* the word at base + offset, plus addend */
} CfiRuleKind;

typedef struct {
    uint8_t kind; /* CfiRuleKind */
    uint8_t base; /* a register of the current frame, or CFI_BASE_CFA */
    int16_t addend;
    int32_t offset;
} CfiRule;

typedef struct {
    CfiRule cfa;
    CfiRule registers[CFI_REGISTER_COUNT]; /* the caller's values */
    /* The caller was interrupted rather than calling: look it up at its own address, not one less.
     */
    bool is_signal_frame;
} CfiRow;

/* An exception from a call between `begin` and `end` may be caught at `landing_pad`. */
typedef struct {
    uint64_t begin, end, landing_pad;
} CfiCatch;
