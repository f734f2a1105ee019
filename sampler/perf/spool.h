/* Keeps the rings empty while their reader waits for a processor among thousands of threads. */
#pragma once

#include "sampler/perf/ring.h"

#include <glib.h>

typedef struct Spool Spool;

/* From now on the rings, which it borrows, are read through the spool alone. */
Spool *spool_new(const GPtrArray *rings, const struct perf_event_attr *layout);
void spool_free(Spool *spool);

/* Makes all that has been written so far visible. Records that were peeked may move. */
void spool_refill(Spool *spool);
/* As ring_peek() and ring_advance(), for the ring at an index. */
const struct perf_event_header *spool_peek(Spool *spool, guint index);
void spool_advance(Spool *spool, guint index);
