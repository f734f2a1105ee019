/* Watches candidate bytes, with a breakpoint on the loop's entry to tell its instances apart. */
#pragma once

#include "fuse/probe_inquiry.h"
#include "fuse/probe_rig.h"

enum { WATCHED_CELLS = BREAKPOINT_SLOTS - 1 };

typedef struct {
    int questions[WATCHED_CELLS];
    Candidate candidates[WATCHED_CELLS];
    int count;
    bool counts_iterations; /* the last slot is on the header, for want of an induction variable */
} Watch;

bool watch_start(Watch *watch, Inquiry *inquiry, Rig *rig);
bool watch_is_over(const Watch *watch, Rig *rig);
/* Returns whether it learnt anything. The rig must be stopped. */
bool watch_finish(const Watch *watch, Inquiry *inquiry, Rig *rig);
