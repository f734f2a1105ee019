/* The part of a recording that --threads adds. All calls but one come from the thread that feeds
 * the Recorder. */
#pragma once

#include "fuse/recording/recorder.h"
#include "profile/thread_trace.h"

typedef struct ThreadRecorder ThreadRecorder;

/* Without `preloads` it only reads the threads' clocks, which is all that a running process allows.
 */
ThreadRecorder *thread_recorder_new(bool preloads, GError **error);
void thread_recorder_free(ThreadRecorder *threads);

/* The environment for the program, which the caller frees. */
char **thread_recorder_environment(const ThreadRecorder *threads);
/* For RecorderOptions.on_placed, with the ThreadRecorder as its context. */
void thread_recorder_add_sample(void *context, const PlacedSample *sample);

void thread_recorder_start(ThreadRecorder *threads, pid_t pid);
void thread_recorder_stop(ThreadRecorder *threads);
/* After the stop, and after recorder_take_profile() for group 0. */
ThreadTrace *thread_recorder_take_trace(ThreadRecorder *threads, Recorder *recorder);
