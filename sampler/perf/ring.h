/* The ring buffer of a perf event. */
#pragma once

#include <linux/perf_event.h>
#include <stddef.h>

typedef struct Ring Ring;

/* `bytes` is a power of two, and a page or more. NULL with errno set where the kernel refuses. */
Ring *ring_map(int fd, size_t bytes);
void ring_unmap(Ring *ring);

/* The oldest record, in one piece even where it wraps; NULL if there is none. */
const struct perf_event_header *ring_peek(Ring *ring);
/* Gives the record last peeked back to the kernel. */
void ring_advance(Ring *ring);
