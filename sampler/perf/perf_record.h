/* Decodes the kernel's perf records, from a ring or a file, whatever their sample_type. */
#pragma once

#include "sampler/event.h"

#include <linux/perf_event.h>

typedef enum { RECORD_DECODED, RECORD_IGNORED, RECORD_MALFORMED } RecordStatus;

/* `record` is 8-byte aligned and has header.size readable bytes, which the event points into.
 * A sample's `seconds` is set for the software clocks, and left 0 for other events. */
RecordStatus perf_record_decode(const struct perf_event_attr *attr,
                                const struct perf_event_header *record, Event *event);
/* The id of the event that wrote a record, which tells whose `attr` decodes it. Any attr of the
 * recording serves here. False where records carry none. */
bool perf_record_id(const struct perf_event_attr *attr, const struct perf_event_header *record,
                    uint64_t *id);
/* True for the software clocks, whose period is a time. */
bool perf_record_counts_nanoseconds(const struct perf_event_attr *attr);
