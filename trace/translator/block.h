/* A trace: the blocks that ran, each with the addresses that it touched.
 *
 * It is an array of 64-bit words. A record is a block's id and then the rest of its `word_count`
 * words, which the block's description explains. */
#pragma once

#include "trace/snapshot/snapshot.h"

typedef enum {
    TOUCH_READS = 1,
    TOUCH_WRITES = 2,
    TOUCH_IS_IRREGULAR = 4, /* masked, gathered or repeated: see trace_access_ranges() */
    TOUCH_IS_PUSH = 8,      /* the stack access of a push, a pop, a call, a return or a leave */
    TOUCH_IS_SLOT = 16,     /* a constant from the stack pointer or the frame pointer register */
    TOUCH_IS_ATOMIC = 32,
    TOUCH_IS_LINK = 64, /* a jump or a call reads its target from a fixed address */
} TouchFlag;

/* Its address is `record[word] + offset`. A fixed address is counted from the id in word 0. */
typedef struct {
    int64_t offset;
    uint16_t size;
    uint8_t word;
    uint8_t flags;       /* TouchFlag */
    uint8_t instruction; /* its index in the block */
    uint8_t shape[3];    /* the translator's own, for an irregular access */
    uint16_t position;   /* of its instruction, in bytes from the block's start */
} TraceAccess;

typedef enum { LEAVES_PLAINLY, LEAVES_BY_CALL, LEAVES_BY_RETURN, LEAVES_BY_POINTER } BlockExit;

/* Straight code that ends at its first jump, branch, call, return or system call, or sooner. */
typedef struct {
    uint64_t address; /* at run time, as are the rest */
    uint64_t last;    /* of its last instruction */
    uint64_t target;  /* of the direct jump, branch or call that ends it; or 0 */
    uint64_t slot;    /* the fixed address that its last instruction jumps or calls through, or 0 */
    const uint8_t *code;
    const TraceAccess *accesses; /* in the order that they happen */
    /* A bit for each Location (static/ir/micro_op.h) that it may read, and that it may write. */
    uint64_t reads, writes;
    uint16_t length, instruction_count, access_count, word_count;
    /* A bit for each general register, by DWARF number, whose value at the block's start is in the
     * record: in rising order, from word 1. */
    uint16_t shown;
    uint8_t exit; /* BlockExit; LEAVES_BY_POINTER is an indirect jump */
    /* Unless it leaves plainly, the word that has the stack pointer before its last instruction. In
     * a return, the next word has the integer result. */
    uint8_t stack_word;
} TraceBlock;

enum { MAX_ACCESS_RANGES = 64 };

/* The bytes that an irregular access touched. Returns how many ranges it filled. */
int trace_access_ranges(const TraceAccess *access, const uint64_t *record,
                        ByteRange ranges[MAX_ACCESS_RANGES]);

typedef struct {
    const uint64_t *words;
    size_t word_count;               /* whole records only */
    const TraceBlock *const *blocks; /* by id; a block never changes, and ids only grow */
    size_t block_count;
} TraceChunk;

/* Asked of each instruction as it is translated: the general registers, by DWARF number, whose
 * values before it are wanted. Any starts a new block there. `slot` is as in TraceBlock, and
 * `is_first` says that a block starts there anyway. */
typedef uint16_t (*ShownRegisters)(void *context, uint64_t address, uint64_t slot, bool is_first);
