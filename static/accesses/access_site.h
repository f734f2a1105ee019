/* One memory access of a loop, with its address in the form that the tests need. */
#pragma once

#include "common/verdict.h"
#include "static/loops/instance.h"

enum { NO_SITE = -1 };

typedef struct {
    int64_t factor, last; /* adds factor * (0 to last); the factor is positive */
} Spread;

/* An address is symbols + stride * iteration + the spreads. */
typedef struct {
    ValueId value; /* NO_VALUE for a promoted slot, or for what a recursive call reads */
    int slot;
    Point point;
    bool is_write;
    Linear address; /* as instance_resolve() gives it */
    Linear symbols; /* its constant, and the unknowns that hold throughout the loop */
    int64_t stride, last_iteration;
    Spread spreads[LINEAR_TERMS];
    int spread_count;
    int64_t size;    /* the most bytes of one access, or UNBOUNDED */
    bool is_wild;    /* some part of the address has no bounds */
    bool is_affine;  /* only counters vary */
    bool is_ragged;  /* an inner loop that moves it varies in length, so the spreads overstate it */
    bool is_partial; /* it may touch fewer bytes than `size` */
    bool is_anywhere; /* a recursive call repeats it with other arguments */
    bool is_local;  /* its memory lasts for one iteration: a callee's frame, or a new allocation */
    Interval bytes; /* every address that it may touch, where that is known as numbers */
    Origin origin;
    Span object; /* the declared object or objects that it stays in; no owner if not known */

    /* What the tests find. */
    bool may_be_written; /* a load of memory that the loop seems to store to */
    bool is_fixed;       /* each iteration starts it at the same place */
    bool is_covered;     /* the same iteration has stored to all of it before */
    bool always_fills;   /* a store to the same bytes in every iteration */
    bool feeds_load;     /* a store that covers a load */
    bool is_private;
    bool may_collide, collides; /* with a reduction of its kind in another iteration */
    ReductionKind reduction;
    ReductionKind total; /* for a store of a register reduction's running value */
    int unresolved_with; /* a site whose conflict with this one is not ruled out, or NO_SITE */
} AccessSite;

static inline AccessSite *site_at(const GArray *sites, int index)
{
    return &g_array_index(sites, AccessSite, index);
}
