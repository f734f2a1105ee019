/* The dependence tests on a loop's memory accesses that need no replay. */
#pragma once

#include "static/analysis.h"

void dependences_mark_written(const Graph *graph, GArray *sites);
/* Finds the accesses that start from one place in every iteration, and the loads that an earlier
 * store of their iteration covers. */
void dependences_mark_scratch(LoopAnalysis *analysis);
/* Tests every pair. Each gives a carry, or nothing, or leaves both sites with a rival. May be run
 * again once the sites' extents are better known. */
void dependences_test(LoopAnalysis *analysis);
