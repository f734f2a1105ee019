/* Stops the real program at every entry of some loops, and traces each entry from start to end
 * unless its values alone clear it. This is the way into trace/ for `verify`. */
#pragma once

#include "trace/target/request.h"

/* How long a loop that cannot pass is traced, in the hope of a witness. */
enum { FUTILE_INSTRUCTIONS = 50000000 };

typedef enum {
    CHECK_NOTHING,
    CHECK_REACHED,  /* only whether an address ever runs */
    CHECK_AT_ENTRY, /* ask `clears`, and trace if it does not */
    CHECK_BY_TRACE,
} CheckMode;

/* One machine loop, recursive function or single instruction. */
typedef struct {
    CheckMode kind; /* the listener may change it to CHECK_NOTHING, or to CHECK_BY_TRACE */
    bool is_spare;  /* wanted only while it costs next to nothing */
    bool was_reached;
    const char *gap; /* why some of it ran unchecked, as an interned clause; or NULL */

    /* The ELF addresses of the loads that steer it, or NULL; and whether `clears` wants to hear
     * what they read in the entry that it has just declined. */
    const GArray *steering_loads;
    bool wants_steering;

    TraceRequest request;
    Binary *binary;
    uint64_t address; /* the ELF's, of its header */
    Watch *shape;     /* at ELF addresses; NULL for CHECK_REACHED */
    uint64_t stops, stretchs, bypasses;
} Checkpoint;

/* It is CHECK_BY_TRACE where no breakpoints could catch just its entries. */
Checkpoint *checkpoint_new(CheckMode kind, const TraceQuestion *question);
Checkpoint *checkpoint_new_reached(Binary *binary, uint64_t address);
void checkpoint_free(Checkpoint *checkpoint);
void checkpoint_give_up(Checkpoint *checkpoint, const char *gap);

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

/* For a child of ours that has yet to exec. */
bool inspector_seize(pid_t child, GError **error);
/* Returns once that child has ended. */
void inspector_run(pid_t child, const InspectorOptions *options);
