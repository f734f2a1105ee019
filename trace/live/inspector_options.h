/* The checkpoints of a run, and the callbacks that receive their events. */
#pragma once

#include "trace/live/checkpoint.h"

typedef struct {
    void *context;
    GPtrArray *checkpoints;
    CodeOwner (*owner_of)(const Binary *library);
    /* As in a FamilyListener. */
    bool (*attend)(void *context);
    void (*suspended)(void *context, int signal);
    /* A thread's LoadedImages, the executable first, in an array that the caller unrefs. */
    GArray *(*list_images)(void *context, pid_t tid);
    /* Called once they are all in place, and may add checkpoints. */
    void (*meet)(void *context, const GArray *images);
    /* For a thread that stands at a loop's header. */
    bool (*clears)(void *context, Checkpoint *checkpoint, Snapshot *process, const GArray *images);
    /* For a thread that has just left such an entry. `memory` is as from
     * trace_walk_take_steering().
     */
    void (*steered)(void *context, Checkpoint *checkpoint, Snapshot *process, GArray *memory,
                    uint64_t instructions, uint64_t trips);
    /* The results of an interim report come again in a later one. */
    void (*listen)(void *context, TraceReport *report, bool is_interim);
} InspectorOptions;
