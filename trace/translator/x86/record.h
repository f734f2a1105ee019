/* Adds the stores that fill a block's record, and describes the accesses that they stand for. */
#pragma once

#include "trace/translator/x86/emit.h"
#include "trace/translator/x86/scan.h"
#include "trace/translator/x86/shared_memory.h"

enum { MAX_BLOCK_ACCESSES = 2 * MAX_BLOCK_INSTRUCTIONS };

/* A sum of registers that is in the record. They have since moved by a known `drift`. */
typedef struct {
    ZydisRegister segment, base, index;
    uint8_t scale, word;
    int64_t drift;
} RecordedSum;

typedef struct {
    CodeWriter *out;
    SharedMemory *shared;
    const Scanner *scanner;
    TraceBlock *block;
    uint32_t id;
    ZydisRegister cursor, scratch;
    int sum_count;
    RecordedSum sums[LOCATION_GENERAL_COUNT + MAX_BLOCK_ACCESSES + 1];
    TraceAccess accesses[MAX_BLOCK_ACCESSES];
} RecordWriter;

/* The id and the shown registers, while the cursor and the scratch register are r11 and r10. */
void record_start(RecordWriter *writer);
/* These go before and after each instruction. */
void record_before(RecordWriter *writer, const Scanned *scanned);
void record_after(RecordWriter *writer, const Scanned *scanned);
