/* Accounts for the time of a group of threads that user-mode samples do not show: time in the
 * kernel, and time in which none of them could run. */
#pragma once

#include "profile/profile.h"
#include "sampler/event.h"

typedef struct RunClock RunClock;

typedef struct {
    RunFacts run; /* the times and counts alone */
    double kernel_seconds, waiting_seconds;
    double user_seconds; /* what the user-mode samples stand for in all; NAN where not measured */
} RunTimes;

RunClock *run_clock_new(void);
void run_clock_free(RunClock *clock);

/* Takes every event of the group's processes. */
void run_clock_observe(RunClock *clock, const Event *event);
/* A thread that spins in a parallel run time, waiting for work, is not working. */
void run_clock_set_spinning(RunClock *clock, pid_t tid, bool is_spinning);
/* 0 where the stream reports no switches. */
int run_clock_working_threads(const RunClock *clock);
/* The times since the last call, up to `end_ns` or the end of the last thread. An `end_ns` of 0
 * means the last event. */
RunTimes run_clock_take(RunClock *clock, uint64_t end_ns);
