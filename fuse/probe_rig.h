/* The breakpoints of one experiment on one thread, and the budget that pays for them. */
#pragma once

#include "sampler/breakpoint.h"

typedef struct {
    Breakpoint *slots[BREAKPOINT_SLOTS];
    BreakpointRequest requests[BREAKPOINT_SLOTS];
    int count;
    uint64_t armed_ns;

    int allowance, spent; /* in hits, for the whole recording */
    uint64_t hits;        /* since they were last reported */
    const char *refusal;  /* interned; once set, nothing more is opened */
} Rig;

/* Opens and arms `count` of its requests in order, or none. The kernel stops each at its limit,
 * and the limits must fit in what is left of the allowance. */
bool rig_start(Rig *rig, int count);
/* Disarms in the opposite order, so that the first breakpoint covers the others' time. */
void rig_stop(Rig *rig);
/* Frees the slots, and charges for the hits that came. */
void rig_release(Rig *rig);

/* Collects a slot's hits, and says how many it has. */
int rig_poll(Rig *rig, int slot);
/* Whether every slot from `first` on is exhausted, or has lost its thread. */
bool rig_is_spent(Rig *rig, int first);
