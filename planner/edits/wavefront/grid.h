/* Checks from its subscripts that an array lets a nest run in tiles. */
#pragma once

#include "planner/accesses/trace.h"
#include "planner/source/update.h"

/* Two counted loops with steps of one, of which the inner is the outer's whole body. */
typedef struct {
    const Statement *loops[2];
    Counter counters[2];
    const Trace *traces[2];
    double columns; /* the inner loop's trips, as measured; NAN where not known */
} Nest;

/* Whether each iteration that needs a cell of an earlier row needs it from no later column.
 * `variable` is from the outer loop's trace. */
bool grid_allows_tiles(const Nest *nest, const TracedVariable *variable);
