/* Decides how fast to sample. */
#include "sampler/perf/rate_schedule.h"

#include <glib.h>
#include <math.h>

/* Prime rates do not beat with a program's own timers. */
static const struct {
    int frequency;
    uint64_t from_sample;
} levels[RATE_LEVEL_LIMIT] = {{1499, 0}, {499, 1050}, {149, 1300}};

static const double TOLERATED_UNSAMPLED_SHARE = 0.05;
static const double DRAIN_SHARE_OF_RUN = 0.004;
static const double SHORTEST_DRAIN_SECONDS = 0.001, LONGEST_DRAIN_SECONDS = 0.025;
static const double GENTLE_DRAIN_SECONDS = 0.01;

RateSchedule rate_schedule_new(int frequency)
{
    if (frequency > 0)
        return (RateSchedule){.level_count = 1, .frequencies = {frequency}};
    RateSchedule schedule = {.level_count = RATE_LEVEL_LIMIT};
    for (int level = 0; level < RATE_LEVEL_LIMIT; level++)
        schedule.frequencies[level] = levels[level].frequency;
    return schedule;
}

RateSchedule rate_schedule_new_gentle(void)
{
    return (RateSchedule){
        .level_count = RATE_LEVEL_LIMIT, .frequencies = {499, 251, 149}, .is_gentle = true};
}

RateSchedule rate_schedule_new_steered(int frequency)
{
    return (RateSchedule){.level_count = RATE_LEVEL_LIMIT,
                          .frequencies = {frequency, (int)ceil(sqrt(frequency)), 1}};
}

void rate_schedule_keep_ends(RateSchedule *schedule)
{
    schedule->frequencies[1] = schedule->frequencies[schedule->level_count - 1];
    schedule->level_count = schedule->frequencies[1] < schedule->frequencies[0] ? 2 : 1;
}

int rate_schedule_due_level(const RateSchedule *schedule)
{
    int next = schedule->level + 1;
    if (next == schedule->level_count || schedule->samples < levels[next].from_sample)
        return schedule->level;
    /* The last part of a period goes unsampled in every thread, so a slow rate would miss
     * short-lived threads altogether. */
    double unsampled = (double)schedule->ended_threads * 0.5 / schedule->frequencies[next];
    return unsampled > TOLERATED_UNSAMPLED_SHARE * schedule->sampled_seconds ? schedule->level
                                                                             : next;
}

/* Probes must be set while the sampled loop still runs, and a short run has short loops. */
uint64_t rate_schedule_drain_ns(const RateSchedule *schedule)
{
    double shortest = schedule->is_gentle ? GENTLE_DRAIN_SECONDS : SHORTEST_DRAIN_SECONDS;
    double seconds =
        CLAMP(schedule->sampled_seconds * DRAIN_SHARE_OF_RUN, shortest, LONGEST_DRAIN_SECONDS);
    return (uint64_t)(seconds * 1e9);
}
