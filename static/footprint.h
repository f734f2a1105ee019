/* Lists the bytes that every iteration of a loop instance writes, and looks for any other
 * iteration among them. Order is ignored, which lets an inner loop count as one range, so that
 * whole pointer tables and index arrays can be checked. */
#pragma once

#include "static/interpreter.h"

typedef struct {
    double share;     /* of the iterations, picked at random where the loop is too long for all */
    bool is_complete; /* they all ran, so `bytes` is right for them */
    bool is_exact;    /* and so is `overlaps` */
    int64_t iterations;
    int64_t table_reads;
    int unknown_call;      /* a block, or NO_BLOCK */
    Interval *bytes;       /* by site: all that a traced one touched */
    bool *is_lost;         /* by site: it ran with an unknown address */
    bool *overlaps;        /* by site: it may share bytes with another iteration */
    int64_t overlap_count; /* the writes whose bytes do */
    int64_t witnesses[2];  /* the two nearest iterations that do */
    int64_t widest;        /* the distance between the two farthest */
    int64_t longest_chain; /* of iterations that each read what the last wrote; 0 if not known */
} Footprint;

/* Of the stores that are `summarised`, only the whole extent is kept. */
Footprint *footprint_new(LoopAnalysis *analysis, const bool *traced, const bool *summarised,
                         int64_t steps);
void footprint_free(Footprint *footprint);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Footprint, footprint_free)
