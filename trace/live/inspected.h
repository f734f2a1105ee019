/* One process of the real program, with its breakpoints. */
#pragma once

#include "trace/live/inspector_options.h"
#include "trace/target/target.h"

#define NOT_PLANNED "it is not in the plan"

/* A checkpoint at its address in one process. */
typedef struct {
    Checkpoint *checkpoint;
    uint64_t bias;
    Watch *watch;      /* NULL until the process is traced */
    CheckMode planted; /* what its breakpoints are for */
} Placement;

typedef struct {
    const InspectorOptions *options;
    Snapshot *process;
    GArray *images;
    GPtrArray *placements;
    TraceTarget *target;  /* NULL until it is traced */
    uint64_t loader_hook; /* which the dynamic loader calls around each change; or 0 */
    int early_changes;    /* that are still to come before its libraries are loaded */
} Inspected;

/* Lists its images again, and places the checkpoints that lie in them. */
void inspected_scan(Inspected *inspected);
/* Ends the checks that would stop the thread again where it stands. */
void inspected_give_up_here(Inspected *inspected, const char *gap);
/* Sets the breakpoints of the checkpoints whose mode has changed. */
void inspected_plant(const Inspected *inspected);
/* Tells its TraceTarget of its images and checkpoints. */
void inspected_update_target(Inspected *inspected);
bool placement_stops_at(const Placement *placement, uint64_t address);
