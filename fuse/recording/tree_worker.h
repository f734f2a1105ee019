/* The thread that owns the region trees and the collector. The collector can be busy for a long
 * while, so it must not run on the thread that empties the kernel's rings. */
#pragma once

#include "fuse/recording/recorder_options.h"
#include "fuse/recording/run_clock.h"
#include "fuse/regions/queued_sample.h"

typedef struct TreeWorker TreeWorker;

TreeWorker *tree_worker_new(const RecorderOptions *options);
void tree_worker_free(TreeWorker *worker);

/* 0 until the thread has started. */
pid_t tree_worker_thread_id(const TreeWorker *worker);
/* The memory that waiting samples hold. */
size_t tree_worker_backlog(TreeWorker *worker);
/* Waits until that is less than `bytes`. */
void tree_worker_await_backlog(TreeWorker *worker, size_t bytes);
/* Takes the sample over. */
void tree_worker_submit(TreeWorker *worker, QueuedSample *sample);
void tree_worker_meet(TreeWorker *worker, pid_t pid);
void tree_worker_end_live(TreeWorker *worker);

/* These wait for the samples already submitted. `region_ids` is as for tree_profile(), and clears
 * the elements that it grows by. */
Profile *tree_worker_take(TreeWorker *worker, int group, const RunTimes *times, GArray *region_ids);
void tree_worker_drop(TreeWorker *worker, int group);
