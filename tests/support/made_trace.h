/* A made-up trace, for testing its analysis without a process. Blocks are real machine code, and
 * the test says which addresses they touch. */
#pragma once

#include "trace/analysis/walk.h"

/* The stack pointer in every loop's own frame. */
#define MADE_FRAME UINT64_C(0x7ffd00001000)

typedef struct MadeTrace MadeTrace;

MadeTrace *made_trace_new(void);
/* The loop's header is entered from `entry`. */
Watch *made_loop_watch(MadeTrace *trace, uint64_t header, uint64_t entry, uint64_t exit);
Watch *made_function_watch(MadeTrace *trace, uint64_t entry);
/* Code at this address is then that routine of the C library. */
void made_routine(MadeTrace *trace, uint64_t address, const char *name);
/* Gives the block's id. Watches and routines must be made first. */
int made_block(MadeTrace *trace, uint64_t address, const char *hex);

/* Runs a block. Its words are the addresses of its loads and stores, in order; then, for a routine,
 * its first argument; and for a return, its result. */
void made_run_words(MadeTrace *trace, int id, const uint64_t *words, size_t count);
#define made_run(trace, block, ...)                                      \
    made_run_words(trace, block, (const uint64_t[]){0, __VA_ARGS__} + 1, \
                   sizeof((const uint64_t[]){0, __VA_ARGS__}) / sizeof(uint64_t) - 1)

/* Analyses all that was run, once. `options` may be NULL. */
const WatchResult *made_result(MadeTrace *trace, const Watch *watch, const WalkOptions *options);
