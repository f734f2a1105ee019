/* One window of a thread trace, in the form that is replayed. */
#pragma once

#include "profile/thread_trace.h"

enum { NO_ACT = -1 };

/* One step. An episode is a thread's acts from one wait or signal to the next. */
typedef struct {
    float work, overhead, sleep, timeout;
    float episode_left;  /* the work from here to the episode's end */
    int episode_stretch; /* the stretch of the longest of those acts */
    int thread, stretch;
    int previous, next; /* of the same thread */
    /* The act that a wait needs or that cuts a timeout short, or the lock or barrier's number. */
    int target;
    uint32_t count;
    uint16_t kind, flags; /* as in TraceStep */
} Act;

/* One window, which is replayed by itself. */
typedef struct {
    Act *acts;
    int act_count;
    int *first_acts;       /* for each thread */
    GArray *barrier_sizes; /* of int */
    int lock_count;
    int finish_count;
    double work;
    double weight;
    bool is_last;
} Scene;

static inline bool act_ends_episode(const Act *act)
{
    return act->kind >= STEP_WAIT || act->flags & STEP_POSTS || act->next == NO_ACT;
}
