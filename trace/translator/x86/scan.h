/* Decodes one block of the program, and finds the registers that each instruction uses. */
#pragma once

#include "static/x86/decode.h"
#include "trace/translator/block.h"
#include "trace/translator/x86/emit.h"

enum { MAX_BLOCK_INSTRUCTIONS = 64 };

typedef enum {
    TRANSFER_NONE,
    TRANSFER_JUMP,
    TRANSFER_BRANCH,
    TRANSFER_CALL,
    TRANSFER_RETURN,
    TRANSFER_SYSTEM_CALL,
} Transfer;

typedef struct {
    ZydisDecodedInstruction info;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    uint64_t address;
    uint64_t reads, writes; /* as in TraceBlock */
    Transfer transfer;
    bool is_inert;                       /* its memory operand is only a hint, or padding */
    const ZydisDecodedOperand *relative; /* the memory operand that counts from rip, if any */
} Scanned;

typedef struct {
    ZydisDecoder zydis;
    uint64_t bit_of[ZYDIS_REGISTER_MAX_VALUE + 1]; /* in a set of locations */
    ZydisRegister general[LOCATION_GENERAL_COUNT]; /* by location */
    ShownRegisters shown;
    void *context;
    Scanned instructions[MAX_BLOCK_INSTRUCTIONS]; /* of the latest block */
} Scanner;

void scanner_init(Scanner *scanner, ShownRegisters shown, void *context);
/* Fills in all of a block but its accesses and words, and leaves two general registers unused.
 * False where the first instruction traps, does not decode or cannot be traced. */
bool scanner_scan(Scanner *scanner, CodeSpan code, TraceBlock *block);

/* Whether a memory operand has no register but rip, and if so its address in its segment. */
bool scanned_fixed_address(const Scanned *scanned, const ZydisDecodedOperand *operand,
                           uint64_t *address);
/* fs, gs or none: the other segments start at zero. */
ZydisRegister segment_of(const ZydisDecodedOperand *operand);
MemoryOperand memory_of(const ZydisDecodedOperand *operand);
