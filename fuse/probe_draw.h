/* Draws executions of the doubtful accesses, from samples and from execution breakpoints. What
 * their addresses do not settle becomes a candidate for a watchpoint. */
#pragma once

#include "fuse/probe_inquiry.h"
#include "fuse/probe_rig.h"

/* Takes what a sample in the loop tells, which costs the program nothing. */
void draw_from_sample(Inquiry *inquiry, const Observation *observation, int frame);

typedef struct {
    int questions[BREAKPOINT_SLOTS];
    unsigned stretches; /* that samples fell in while it was armed */
    int samples;
} Draw;

bool draw_start(Draw *draw, Inquiry *inquiry, Rig *rig);
bool draw_is_over(const Draw *draw, const Inquiry *inquiry, Rig *rig);
/* Returns whether it learnt anything. The rig must be stopped. */
bool draw_finish(const Draw *draw, Inquiry *inquiry, Rig *rig);
