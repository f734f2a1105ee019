/* Finds out which calls of a recursive function depend on each other, by running it on from a
 * sample in our own process. The calls near the leaves are small enough to follow byte by byte.
 *
 * The loop interpreter cannot do this, since its graph has no way to enter a function again. */
#pragma once

#include "static/outline.h"
#include "static/task_history.h"

/* Stands for the address of a recursive call that another function makes. */
#define FOREIGN_CALL UINT64_MAX

/* What the rehearsals of one function have shown. */
typedef struct {
    const Cfg *function;
    GArray *pairs;         /* of CallPair */
    GHashTable *exercised; /* by Cfg: for each block, whether several calls of one tree ran it */
    double branching;      /* the calls' work over that of those which had to follow each other */
    bool writes_shared;
    bool needs_bytes;
    const char *ordered_routine; /* one with hidden state or I/O that it called; interned */
} RecursionFacts;

void recursion_facts_init(RecursionFacts *facts, const Cfg *function);
void recursion_facts_clear(RecursionFacts *facts);

typedef struct {
    CfgCache *cfgs;
    Memory *memory;
    CodeAddress code;
    bool is_after_call; /* `code` is in a call, which is taken to return now */
    bool unsorts;       /* see History */
    const uint64_t *registers;
    uint32_t known_registers;
    uint64_t frame_top;   /* where the stack of the function's innermost call ends, or 0 */
    int64_t instructions; /* the most to run */
} RehearsalStart;

/* Returns the most instructions that it ran in one call. */
int64_t recursion_rehearse(RecursionFacts *facts, const RehearsalStart *start);
