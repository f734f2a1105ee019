/* Ties a watchpoint's hit to its access and its iteration. */
#pragma once

#include "fuse/probe_inquiry.h"

enum { MAX_COUNTERS = 8 };

/* The loop's induction variables, and their values at a hit. */
typedef struct {
    ValueId phis[MAX_COUNTERS];
    int64_t steps[MAX_COUNTERS];
    int count;
} Counters;

typedef struct {
    Touch touch; /* its iteration is left to the caller */
    int64_t counters[MAX_COUNTERS];
    unsigned known_counters;
    bool is_vague; /* a library routine made it, and may have read or written */
} TracedTouch;

Counters counters_of(const Inquiry *inquiry);
/* For a hit inside the loop. Returns false where it cannot be understood. */
bool touch_trace(TracedTouch *traced, const Inquiry *inquiry, const Counters *counters,
                 const PlacedHit *placed, uint64_t address);
