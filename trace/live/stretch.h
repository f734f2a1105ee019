/* One stretch of the real program in translation: from a breakpoint until no checked loop is under
 * way. */
#pragma once

#include "trace/inspector.h"
#include "trace/target/target.h"

#define NOT_PLANNED "it is not in the plan"

/* A checkpoint in one process. */
typedef struct {
    Checkpoint *checkpoint;
    uint64_t bias;
    Watch *watch;      /* NULL until the process is traced */
    CheckMode planted; /* what its breakpoints are for */
} Post;

typedef struct {
    const InspectorOptions *options;
    Snapshot *process;
    GArray *images;
    GPtrArray *posts;
    Target *target;       /* NULL until it is traced */
    uint64_t loader_hook; /* which the dynamic loader calls around each change; or 0 */
    int early_changes;    /* that are still to come before its libraries are loaded */
} Inspected;

/* For a thread at one of `first`'s breakpoints. Leaves it in its own code. */
void stretch_run(Inspected *inspected, Shadow *shadow, Post *first);

/* In inspector.c. */
void inspected_scan(Inspected *inspected);
/* Ends the checks that would stop the thread again where it stands. */
void inspected_give_up_here(Inspected *inspected, const char *gap);

static inline bool checkpoint_is_traced(const Checkpoint *checkpoint)
{
    return checkpoint->kind >= CHECK_AT_ENTRY;
}
