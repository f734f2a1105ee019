/* Follows each byte that replayed iterations touch, as an instrumenting profiler would, and lists
 * the dependences between them. */
#pragma once

#include "static/interpreter.h"

typedef struct {
    DependenceKind kind;
    int source, sink; /* sites */
    int64_t distance; /* the shortest */
    bool varies;
    bool is_possible; /* only where a branch that went both ways spared a store */
} Conflict;

typedef struct {
    Interval bytes;
    Interval skipped; /* what a store may have reached in iterations that a trip limit left out */
    bool is_lost;     /* it ran with an unknown address */
    bool may_follow_lost_store;
    bool has_run, has_exposed_read, has_covered_read, feeds_load, collides;
    bool writes_first;       /* it was, at some time, the first of its iteration to write a byte */
    bool has_lasting_access; /* to memory that outlives the iteration */
    bool has_strayed;        /* it wrote a byte that the iteration before had not */
    bool has_skipped, has_ever_skipped;
    Interval skipped_before; /* the same, an iteration ago */
    Moment time;             /* of its latest store */
    uint64_t exposed_byte;   /* of its last exposed read */
} SiteRecord;

typedef struct {
    Interpreter *interpreter;
    SiteRecord *sites;
    GArray *conflicts; /* of Conflict */
    int rewritten;     /* a site whose value was used and then overwritten, or NO_SITE */
    bool is_full, is_misaligned;
    bool fills_vary; /* the fixed stores did not write the same bytes in every iteration */
    int64_t filled;  /* how many they wrote in the latest */

    int shift; /* bytes are followed in aligned groups of 1 << shift */
    GHashTable *pages, *known_conflicts;
    GArray *skipping;   /* the sites that have ever skipped */
    int32_t round;      /* counts the iterations run, from 1 */
    GArray *iterations; /* the number of each round */
    struct {
        uint64_t number;
        void *page;
    } recent[64];
} Shadow;

typedef struct {
    const bool *traced;   /* by site; NULL for all */
    const float *weights; /* or NULL, for no timing */
    bool trusts_suspects;
    bool follows_bytes; /* for accesses that do not share an alignment */
    int trip_limit;
    int64_t steps;
} ShadowOptions;

Shadow *shadow_new(LoopAnalysis *analysis, const ShadowOptions *options);
void shadow_free(Shadow *shadow);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Shadow, shadow_free)

IterationEnd shadow_run(Shadow *shadow, int64_t iteration);
