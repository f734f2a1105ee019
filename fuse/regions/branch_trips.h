/* Trip counts of short loops from a processor's records of its last taken branches. They serve
 * where no register holds the count, as in a walk along a list. */
#pragma once

#include "sampler/event.h"
#include "static/code.h"

typedef struct {
    uint64_t trips, entries;            /* of the entries that some record held from start to end */
    uint64_t records, overlong_records; /* the second lay wholly in the loop */
} BranchTrips;

/* `branches` are newest first, at run-time addresses. */
void branch_trips_observe(BranchTrips *sum, const Cfg *cfg, int loop, uint64_t bias,
                          const Branch *branches, size_t count);
/* The mean trips of the machine loop; NAN where too few entries were short enough to be seen. */
double branch_trips_estimate(const BranchTrips *sum);
