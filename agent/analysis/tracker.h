/* Stands between the sampler and the recorder, and tells the recorder of a process only once it is
 * sampled. Most processes on a busy machine end before that, and none of their files is opened. */
#pragma once

#include "sampler/event.h"

#include <glib.h>

typedef struct Tracker Tracker;

typedef struct {
    /* As process_announce(), for one whose start the stream did not show. */
    void (*announce)(void *context, pid_t pid, const EventSink *sink);
    /* NULL if the process is gone. The tracker frees it. */
    char *(*cgroup)(void *context, pid_t pid);
    void *context;
} TrackerLookups;

/* It lives as long as the analysis process. */
Tracker *tracker_new(const TrackerLookups *lookups, EventSink next);

EventSink tracker_sink(Tracker *tracker);
/* Of a process that has been passed on. One that ended too soon is taken to be in its parent's. */
const char *tracker_cgroup(const Tracker *tracker, pid_t pid);
/* Forgets the processes with no event since a time, which may have left unseen. One that is
 * sampled again is looked up again. */
void tracker_sweep(Tracker *tracker, uint64_t time_ns);
guint tracker_process_count(const Tracker *tracker);
