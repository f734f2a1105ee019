/* Samples a process, its threads and its children through perf_event. */
#pragma once

#include "sampler/event.h"

#include <glib.h>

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
/* Waits until samples are due, or `wake_fd` is readable (-1 for none), and delivers what has
 * come. Returns false once the last thread has ended and everything is delivered. */
bool perf_source_poll(PerfSource *source, int wake_fd);
/* Stops sampling and delivers the rest. */
void perf_source_stop(PerfSource *source);
