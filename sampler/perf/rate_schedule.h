/* Decides how fast to sample. A sample costs the program about 20 us, so the rate starts high,
 * for short runs, and steps down as samples add up. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { RATE_LEVEL_LIMIT = 3 };

typedef struct {
    int level_count, level;
    int frequencies[RATE_LEVEL_LIMIT];
    uint64_t samples, ended_threads;
    double sampled_seconds;
    bool is_gentle;
} RateSchedule;

/* A frequency other than 0 holds for the whole run. */
RateSchedule rate_schedule_new(int frequency);
/* For when threads are being timed: it starts lower, and wakes the recorder less. */
RateSchedule rate_schedule_new_gentle(void);
/* Levels from `frequency` down to one sample a second, between which the caller chooses. */
RateSchedule rate_schedule_new_steered(int frequency);
/* Keeps only the fastest and the slowest rate. */
void rate_schedule_keep_ends(RateSchedule *schedule);
/* The level that the counts so far call for: the present one or the next. */
int rate_schedule_due_level(const RateSchedule *schedule);
/* How long samples may lie in the rings. */
uint64_t rate_schedule_drain_ns(const RateSchedule *schedule);
