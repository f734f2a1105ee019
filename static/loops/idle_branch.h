/* Recognises a branch that only picks between two ways to compute from the values that it tests,
 * such as the one around a call of `sqrt`. Either way touches the same memory and uses the same
 * carried values. */
#pragma once

#include "static/ssa/graph.h"

/* The block at which the arms of `block`'s branch meet, or NO_BLOCK where it is not idle. */
int idle_branch_join(const Graph *graph, int block);
