/* One memory access of a loop, with its address in the form that the tests need. */
#pragma once

#include "common/verdict.h"
#include "static/loops/instance.h"

enum { NO_SITE = -1 };

/* What an inner loop, or a value with known bounds, adds to an address: factor * (0 to last). */
typedef struct {
    int64_t factor, last; /* the factor is positive */
} Spread;

/* Whether an update meets one with the same operator in another iteration. */
typedef enum { COLLISION_NONE, COLLISION_POSSIBLE, COLLISION_CERTAIN } Collision;

/* What the passes conclude about an access, in the order in which they run. */
typedef struct {
    /* dependences_mark_written() */
    bool may_be_written; /* a load from an object that the loop stores to */

    /* recurrences_find() */
    ReductionKind reduction;     /* the load or the store of a reduction into memory */
    ReductionKind running_total; /* a store of a register reduction's value so far */

    /* dependences_mark_scratch() */
    bool starts_fixed; /* each iteration starts it at the same address */
    bool is_covered;   /* the same iteration has stored to all of it before */
    bool always_fills; /* a store to the same bytes in every iteration */
    bool feeds_load;   /* a store that covers a load */

    /* dependences_test() */
    bool is_private;
    Collision collision;
    int partner; /* the other site of an unresolved pair, or NO_SITE */
} SiteConclusions;

/* An address is symbols + stride * iteration + the spreads. sites_collect() fills in all but
 * `found`, and nothing changes those facts afterwards. */
typedef struct {
    ValueId value; /* NO_VALUE for a promoted slot, or for what a recursive call reads */
    int slot;
    Point point;
    bool is_write;
    int64_t size;    /* the most bytes of one access, or UNBOUNDED */
    bool is_partial; /* it may touch fewer bytes than `size` */

    Linear address; /* as instance_resolve() gives it */
    Linear symbols; /* its constant, and the unknowns that are invariant in the loop */
    int64_t stride, last_iteration;
    Spread spreads[LINEAR_TERMS];
    int spread_count;
    bool is_affine;    /* only loop counters vary in it */
    bool is_unbounded; /* some part of it has no known bounds */
    bool is_ragged; /* an inner loop that moves it varies in length, so the spreads overstate it */
    bool is_recursive; /* a recursive call repeats it with other arguments */
    Interval bytes;    /* every address that it may touch, where that is known as numbers */

    Origin origin;
    Span object;   /* the declared object or objects that it stays in; no owner if not known */
    bool is_local; /* its memory lasts for one iteration: a callee's frame, or a new allocation */

    SiteConclusions found;
} AccessSite;

static inline AccessSite *site_at(const GArray *sites, int index)
{
    return &g_array_index(sites, AccessSite, index);
}
