/* A profile with its thread trace, ready to be asked about. */
#pragma once

#include "planner/threads/places.h"
#include "planner/threads/replay/virtual_time.h"

typedef struct {
    Profile *profile;
    ThreadTrace *trace; /* NULL, like all below, if it was recorded without --threads */
    Script *script;
    Places *places;
    VirtualRun *unlimited;
    int allowed_cores;
    int busy_threads; /* the most that want a core at once, brief peaks apart */
    int cores;        /* that it could use: the lesser of those two */
    double friction;  /* for every VirtualMachine */
    /* The share of those cores' time that its threads waited for other programs. */
    double disturbance;
} ThreadRecording;

ThreadRecording *thread_recording_load(const char *path, GError **error);
/* Takes both. `trace` may be NULL. */
ThreadRecording *thread_recording_new(Profile *profile, ThreadTrace *trace);
void thread_recording_free(ThreadRecording *recording);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ThreadRecording, thread_recording_free)

/* Fails, with the remedy, unless it has a trace. */
bool thread_recording_require_trace(const ThreadRecording *recording, const char *path,
                                    GError **error);
/* An array of Slice in no order: as recorded with 0 cores, and otherwise as replayed. */
GArray *thread_recording_timeline(const ThreadRecording *recording, int cores);
const char *activity_name(Activity activity);
