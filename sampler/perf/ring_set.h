/* One ring for each processor, read as one stream in time order. */
#pragma once

#include "sampler/event.h"

#include <glib.h>
#include <linux/perf_event.h>

typedef struct RingSet RingSet;

/* Takes the largest rings that the limit on locked memory allows. `processors` holds Processor. */
RingSet *ring_set_new(const GArray *processors, GError **error);
void ring_set_free(RingSet *set);

/* Whether a higher `ulimit -l` could give larger rings. */
bool ring_set_may_be_held_small(void);

/* The largest stack copy that leaves each ring room for a burst of samples. */
uint32_t ring_set_stack_bytes(const RingSet *set);
/* The target of PERF_EVENT_IOC_SET_OUTPUT for the processor at an index. It becomes readable as
 * the ring fills. */
int ring_set_fd(const RingSet *set, guint index);
/* Delivers what was written before this call. `layout` decodes every record. */
void ring_set_drain(RingSet *set, const struct perf_event_attr *layout,
                    void (*deliver)(void *context, Event *event), void *context);
