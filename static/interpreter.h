/* Runs iterations of a slice in our own process, on a sample's values and the program's memory.
 *
 * A value is a number or unknown, and a branch on an unknown goes both ways, so the accesses that
 * it reports include every one that the iteration could make. */
#pragma once

#include "static/slice.h"

typedef enum { REACH_NONE, REACH_MAYBE, REACH_SURE } Reach;

/* When a value is ready: counting every dependence, and only those within its iteration. */
typedef struct {
    float overall, local;
} Moment;

typedef struct {
    uint64_t bits;
    bool is_known;
    Moment time;
} Arrival;

typedef struct {
    const Step *step;
    Reach reach;
    bool has_address;
    bool is_transient; /* its memory lasts for one iteration */
    uint64_t address, size;
    /* A store's value and time. For a load, set by an observer that saw the bytes stored. */
    bool has_bits, is_stored;
    uint64_t bits;
    Moment time;
} Access;

typedef struct {
    void (*access)(void *data, Access *access);
    /* Stands for `count` more executions of an access, each `stride` bytes on. If set, regular
     * inner loops are not run through. */
    void (*repeat)(void *data, const Access *last, int64_t stride, int64_t count);
    /* With a trip limit: a store's loop has skipped iterations. */
    void (*skip)(void *data, int site);
    void *data;
    bool trusts_suspects;
    int trip_limit; /* inner loops skip to their end after this many iterations; 0 for never */
} Observer;

typedef struct {
    LoopAnalysis *analysis;
    Slice *slice;
    Observer observer;
    bool is_timed, is_warming_up;
    int64_t iteration;
    bool starts_at_sample; /* since where the loop started is not known */
    int64_t steps_left;
    int64_t instructions; /* that the machine would have run */
    int64_t longest_skip; /* the trips of the longest loop that the limit cut short */
    int64_t table_reads;
    int unknown_call; /* the block of a call that went to code outside the graph, or NO_BLOCK */
    Moment end;       /* of the run so far, and of the latest iteration */

    GArray *transients;      /* of Interval */
    Interval all_transients; /* for a quick test */
    uint64_t *bits;
    uint64_t *earlier; /* the value of a phi, or the address of an access, an iteration ago */
    Access *accesses;  /* the latest of each site */
    bool *is_known;
    Moment *times;
    Arrival *arriving; /* by step: what a phi is about to take */
    uint8_t *arrivals; /* Reach, by predecessor edge */
    bool *is_sure_join;
    int *exits; /* by loop: how often an edge has left it */
    uint64_t next_allocation;
    Moment start, state;
} Interpreter;

Interpreter *interpreter_new(LoopAnalysis *analysis, const SliceRequest *request, Observer observer,
                             int64_t steps);
void interpreter_free(Interpreter *interpreter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Interpreter, interpreter_free)

typedef enum { ITERATION_GOES_ON, ITERATION_WAS_LAST, ITERATION_UNFINISHED } IterationEnd;

/* Iterations must come in rising order. After a gap, only induction variables are known. */
IterationEnd interpreter_run(Interpreter *interpreter, int64_t iteration);
/* Whether the latest iteration, which ended so, was the last of the source's loop. */
bool interpreter_has_ended(const Interpreter *interpreter, IterationEnd end);
