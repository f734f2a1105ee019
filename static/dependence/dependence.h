/* The dependence tests on a loop's memory accesses. */
#pragma once

#include "static/dependence/result.h"

void dependences_mark_written(const Graph *graph, GArray *sites);
/* Finds the accesses that start from one place in every iteration, and the loads that an earlier
 * store of their iteration covers. */
void dependences_mark_scratch(LoopAnalysis *analysis);
/* Adds a flow for each store that continues a series from the element before its first. */
void dependences_find_series(LoopAnalysis *analysis);
/* Tests every pair. Each gives a carry, or nothing, or leaves both sites an unresolved pair. */
void dependences_test(LoopAnalysis *analysis);

/* Sets `is_certain` in each carry. */
void carries_mark_certain(LoopAnalysis *analysis);
