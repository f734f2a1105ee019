/* Which hardware counters go with a sampling event on this machine, and how their groups open. */
#pragma once

#include "sampler/perf/processors.h"

#include <linux/perf_event.h>
#include <stdbool.h>
#include <sys/types.h>

typedef enum { COUNTER_CYCLES, COUNTER_INSTRUCTIONS, COUNTER_MISSES, COUNTER_KINDS } CounterKind;

/* With `kind_count` 0, nothing is counted. */
typedef struct {
    struct perf_event_attr sampling;
    const GArray *processors; /* of Processor */
    int kind_count;           /* the first so many kinds are counted */
    bool is_polled;           /* in groups of their own, which samples do not read */
    bool has_branches;
} CounterPlan;

/* Tries each choice on this process, for each kind of core. A sampling event gets no more than
 * `most_members` beside it. `processors` must outlive the plan. */
CounterPlan counter_plan_choose(const struct perf_event_attr *sampling, const GArray *processors,
                                int most_members);
/* Where a clock is sampled, cycles are one more member of its group. */
bool counter_plan_samples_cycles(const CounterPlan *plan);

/* Asks for the readings and branch records in the attributes of a sampling event. */
void counter_plan_configure(const CounterPlan *plan, struct perf_event_attr *sampling);
/* Adds the members to an event that was opened with these arguments, and appends their
 * descriptors. False with errno. */
bool counter_plan_join(const CounterPlan *plan, int leader_fd, const struct perf_event_attr *leader,
                       pid_t tid, const Processor *processor, unsigned long flags,
                       GArray *descriptors);

/* Which of the tasks that a thread starts are summed in its group. */
typedef enum { HEIRS_ALL, HEIRS_THREADS, HEIRS_NONE } Heirs;

typedef struct {
    pid_t tid;
    Heirs heirs;
    bool from_exec;
} PolledThread;

/* Linux 5.13 added HEIRS_THREADS. */
bool counter_plan_can_count_threads_alone(void);

/* Appends a group of `kind_count` descriptors for each kind of core. Reading the first gives their
 * number and then their values. */
bool counter_plan_open_polled(const CounterPlan *plan, PolledThread thread, GArray *descriptors);
