/* Samples a process, its threads and its children through perf_event. */
#pragma once

#include "sampler/event.h"

#include <glib.h>
#include <poll.h>

typedef struct PerfSource PerfSource;

typedef struct {
    pid_t pid;
    bool from_exec; /* the process is held before an exec, where sampling is to start */
    int frequency;  /* samples a second; 0 to start high and fall as samples add up */
} PerfSourceOptions;

/* A running process is announced to the sink before this returns. */
PerfSource *perf_source_open(const PerfSourceOptions *options, EventSink sink, GError **error);
void perf_source_close(PerfSource *source);

/* "cycles" or "cpu-clock". */
const char *perf_source_event_name(const PerfSource *source);
/* Waits until samples are due or one of the caller's descriptors is ready, as its `revents` then
 * shows, and delivers what has come. */
void perf_source_poll(PerfSource *source, struct pollfd *others, size_t other_count);
/* Stops sampling and delivers the rest. */
void perf_source_stop(PerfSource *source);
