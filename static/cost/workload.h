/* How much a loop instance does, for the planner's costs. */
#pragma once

#include "static/dependence/result.h"

/* The instructions of one iteration, `progress` (0 to 1) of the way through the loop. An inner
 * loop of unknown length counts once. */
double workload_of_iteration(Instance *instance, double progress);
/* Whether data decides how long an iteration is. */
bool workload_is_irregular(Instance *instance);
/* The distinct bytes that the instance touches, as far as they are known. */
double workload_bytes(const LoopAnalysis *analysis);

typedef struct {
    int factor; /* how many iterations of the source vectorising and unrolling have put in one */
    bool is_vector;
    ValueId
        count; /* the source's trip count, give or take one, before it was divided; or NO_VALUE */
    ValueId repeated_store; /* one that two of those iterations make to one place, or NO_VALUE */
} Unrolling;

/* The analysis must have no binding. */
Unrolling workload_unrolling(LoopAnalysis *analysis);
