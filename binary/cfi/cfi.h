/* Call frame information from .eh_frame and .debug_frame: how to get from a frame to its caller.
 * DWARF expressions (PLTs, signal frames, realigned stacks) arrive reduced to the same flat rules.
 * Every call may come from any thread, and none waits for the DWARF reader. */
#pragma once

#include "binary/binary.h"
#include "binary/cfi/cfi_row.h"

/* The row in force at an address, or NULL; cached, and valid as long as the Binary. For a frame
 * that is making a call, pass the return address less one. */
const CfiRow *cfi_row_at(Binary *binary, uint64_t address);

typedef struct {
    uint64_t values[CFI_REGISTER_COUNT];
    uint32_t known; /* one bit for each register */
} CfiRegisters;

typedef bool (*CfiReadWord)(void *context, uint64_t runtime_address, uint64_t *word);

/* Applies a row to a frame. Returns false if the CFA cannot be had. A register that cannot be
 * recovered, perhaps the program counter, is left out of `caller->known`. */
bool cfi_step(const CfiRow *row, const CfiRegisters *frame, CfiReadWord read_word, void *context,
              uint64_t *cfa, CfiRegisters *caller);

/* What an unwinder that tracks only rip, rsp and rbp needs. It holds up to the next row's address.
 */
typedef struct {
    uint64_t address;
    CfiRule cfa; /* CFI_RULE_UNKNOWN in the row that marks a function's end */
    CfiRule frame_pointer;
    CfiRule program_counter;
    bool is_signal_frame;
} CfiCompactRow;

/* The rows of the function that holds an address, in order, with equal neighbours merged.
 * Returns an array of CfiCompactRow that the caller unrefs. */
GArray *cfi_function_rows(Binary *binary, uint64_t address);
/* The one row that holds an address, within its function: it runs from `row->address` to `end`. */
bool cfi_compact_row_at(Binary *binary, uint64_t address, CfiCompactRow *row, uint64_t *end);

/* Those of the function, or the cold part, that holds an address. The caller unrefs the array. */
GArray *cfi_catches(Binary *binary, uint64_t address);
