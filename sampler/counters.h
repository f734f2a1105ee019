/* Reads further counters beside the sampled one, and branch records, as far as the machine allows.
 *
 * Counters in one group run at the same moments, so their ratios hold however the kernel
 * multiplexes them. A sample gets its own period times the ratios since the last reading. */
#pragma once

#include "sampler/event.h"

#include <glib.h>
#include <linux/perf_event.h>

enum { COUNTER_MEMBERS = 2 };

/* What to count as instructions, and as cache misses. */
typedef struct {
    uint32_t type;
    uint64_t configs[COUNTER_MEMBERS];
    bool
        must_poll; /* as on a kernel before 6.12, where an inherited group is not read by samples */
} CounterEvents;

extern const CounterEvents hardware_counters;

typedef struct Counters Counters;

/* Finds what can go with a sampling event like `sampling` on each kind of core. `processors` holds
 * Processor, and must outlive the result. */
Counters *counters_new(const CounterEvents *events, const struct perf_event_attr *sampling,
                       const GArray *processors);
void counters_free(Counters *counters);

/* Asks for the readings and branch records in the attributes of a sampling event. */
void counters_configure(const Counters *counters, struct perf_event_attr *sampling);
/* Adds the members to a sampling event that was opened with these arguments. False with errno. */
bool counters_join(Counters *counters, int leader_fd, const struct perf_event_attr *leader,
                   pid_t tid, int cpu, unsigned long flags);
/* Where samples cannot read the counters, follows a thread and its heirs to read them by itself. */
void counters_follow(Counters *counters, pid_t tid, bool from_exec);
/* Reads those; call it before a batch of events. */
void counters_poll(Counters *counters);
/* Takes every event, and fills in the counts of a sample. Where a whole processor's counters ran
 * only part of the time, it scales the sample up. */
void counters_apply(Counters *counters, Event *event);
