/* Latencies along a loop's chains of dependent values. */
#pragma once

#include "static/dependence/result.h"

/* Timing from the code and the carries of known distance. `chain`, if given, receives the ValueId
 * of each step of the longest carried chain. */
Timing critical_path(LoopAnalysis *analysis, GArray *chain);
