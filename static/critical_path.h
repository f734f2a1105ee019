/* Latencies along a loop's chains of dependent values. */
#pragma once

#include "static/analysis.h"

/* The cycles that each value of the loop adds to a chain. Counters, reductions and loads from
 * known addresses add none. The caller frees the array. */
float *critical_path_weights(LoopAnalysis *analysis);
/* What a load adds when it waits for a store. */
float critical_path_forwarding(const LoopAnalysis *analysis, ValueId load);

/* Timing from the code and the carries of known distance. `chain`, if given, receives the ValueId
 * of each step of the longest carried chain. */
Timing critical_path(LoopAnalysis *analysis, GArray *chain);
