/* Turns a stream of events into profiles. Stacks are unwound on the thread that feeds it; a
 * worker of its own builds the region trees and runs the collector. All calls come from one thread.
 */
#pragma once

#include "fuse/recording/recorder_options.h"
#include "profile/profile.h"
#include "sampler/event.h"
#include "sampler/perf/bpf_filter.h"

typedef struct Recorder Recorder;

Recorder *recorder_new(const RecorderOptions *options);
void recorder_free(Recorder *recorder);

EventSink recorder_sink(Recorder *recorder);
/* For a live source's `is_ignored`: the processes that snapshots make. */
bool recorder_ignores(pid_t pid);
/* Has each unwound sample teach the source's filter, which may be NULL. */
void recorder_teach(Recorder *recorder, BpfFilter *filter);
/* Tells it of a program that has just started, while a snapshot of it still costs nothing. */
void recorder_meet(Recorder *recorder, pid_t pid);
/* No process may be read or probed from now on. */
void recorder_end_live(Recorder *recorder);

/* Those that have not ended. */
guint recorder_process_count(const Recorder *recorder);
/* Whether a group has had a sample since its last profile. */
bool recorder_has_samples(const Recorder *recorder, int group);
/* A group's profile for the time since its last one, once the worker has caught up. The evidence
 * about its loops carries over. It is totalled. The caller fills in the event's name, the host and
 * the cores. */
Profile *recorder_take_profile(Recorder *recorder, int number);
/* The id that a node has in the group's last profile. */
guint recorder_region_of(Recorder *recorder, int group, int node);
/* Frees the tree of a group whose processes have all ended. */
void recorder_drop_group(Recorder *recorder, int group);
