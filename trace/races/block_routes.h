/* What a block is to the host that was running when it was met. */
#pragma once

#include "trace/code/code.h"
#include "trace/races/strands.h"

typedef struct {
    const TaskHost *host;
    const Route **routes; /* of its accesses and its last instruction; NULL if it lies elsewhere */
    const Route *only_route; /* where all of them are alike, and none makes a task's call */
    GArray *probes[2];       /* of Probe: for its other accesses, and for its slots */
    bool has_special;        /* atomic updates, or copied stores */
} BlockRoutes;

/* Replaces what `known` holds. */
void block_routes_find(BlockRoutes *known, const HostFrame *frame, const BlockNote *note);
void block_routes_clear(void *data);

bool tally_has_atomic(const TaskTally *tally, uint64_t address);
/* These take an address at run time. */
bool host_has_atomic(const HostFrame *frame, uint64_t instruction);
bool host_copies(const HostFrame *frame, uint64_t instruction);
