/* Gives each sample its share of the hardware counters.
 *
 * Counters in one group run at the same moments, so their ratios hold however the kernel
 * multiplexes them. A sample gets its own cycles times the ratios since the last reading. */
#pragma once

#include "sampler/event.h"
#include "sampler/perf/counter_plan.h"

typedef struct Counters Counters;

/* `heirs` is for polled groups. With HEIRS_NONE each sampled thread is polled by itself, which
 * takes new events as the run goes. With HEIRS_THREADS each process that is named at the start is.
 */
Counters *counters_new(const CounterPlan *plan, Heirs heirs);
void counters_free(Counters *counters);

/* Names a thread on which sampling starts. */
void counters_follow(Counters *counters, pid_t pid, pid_t tid, bool from_exec);
/* Call it before each batch of events. */
void counters_poll(Counters *counters);
/* Takes every event, and fills in the counts of a sample. Where a whole processor's counters ran
 * only part of the time, it scales the sample up. */
void counters_apply(Counters *counters, Event *event);
