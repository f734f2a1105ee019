/* The part of a loop that has to run to find where some of its accesses go, laid out for running.
 */
#pragma once

#include "static/analysis.h"

typedef struct {
    const bool *traced; /* by site; NULL for all */
    /* Follow every branch whose condition can be worked out. Otherwise a branch on data that is
     * not also an index goes both ways. */
    bool follows_data;
    const float *weights; /* from critical_path_weights(), to time every needed value; or NULL */
} SliceRequest;

typedef struct {
    ValueId id;
    Operation op;
    ValueId arguments[3];
    int site; /* where it is a traced access */
    float weight;
    bool is_evaluated;
    bool is_suspect; /* a load of memory that the loop writes, which may be newer than the sample */
    bool is_free, is_ordered;
    bool is_fill; /* a store of one eight-byte word, again and again */
    uint64_t word;
} Step;

typedef struct {
    int target, arrival; /* the block, and the edge's index among the outline's predecessors */
    int loops_left;
} SliceEdge;

/* Blocks that can only run one after the other are joined. */
typedef struct {
    int block, last_block;
    int loop; /* that it is the header of, or NO_LOOP */
    IndexRange phis, steps;
    IndexRange arrivals, edges; /* the edges are the live ones, in the slice's list */
    ValueId decider;            /* NO_VALUE where every live edge is taken */
    bool is_branch;
    int instruction_count;
} SliceBlock;

typedef struct {
    IndexRange blocks, steps;
    bool is_needed;     /* otherwise control passes straight to its exits */
    bool is_repetitive; /* every iteration makes the same traced accesses */
    bool is_regular;    /* everything evaluated in it changes by a fixed amount per iteration */
    ValueId test;       /* the comparison that counts its iterations, or NO_VALUE */
    Condition goes_on;
    int64_t last; /* its last iteration, if that is always the same; else -1 */
    ValueId early_test;
} SliceLoop;

typedef struct {
    GArray *steps, *blocks, *edges;
    SliceLoop *loops;   /* by loop */
    bool *is_wanted;    /* by value of the loop */
    bool is_uniform;    /* every iteration takes the same path to the same addresses */
    bool needs_warm_up; /* an iteration uses what the one before loaded */
    bool is_sequential; /* an iteration needs a value from the one before */
    bool reads_suspect;
} Slice;

Slice *slice_new(LoopAnalysis *analysis, const SliceRequest *request);
void slice_free(Slice *slice);
