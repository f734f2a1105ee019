/* The evidence that a function's calls or loops could run as tasks. */
#pragma once

#include "fuse/evidence/observation.h"
#include "fuse/source/code_map.h"

/* One function in one calling context. */
typedef struct SampledFunction SampledFunction;

/* Where a sample lies in a function. */
typedef struct {
    const Place *place;
    int frame; /* the outermost that runs it */
    bool is_recursive;
    const Place *part; /* the call or loop of its own that the sample is in, or NULL */
    bool is_in_call;   /* that part has a frame of its own */
    uint64_t jump;     /* where it gave `frame` away by a tail call, or 0 */
} ActiveFunction;

typedef struct {
    CfgCache *cfgs;
    struct ModelCache *models;
} TaskExaminer;

SampledFunction *sampled_function_new(void);
void sampled_function_free(SampledFunction *sampled_function);

/* Counts a sample, which is cheap. Returns whether the case would like to examine it. */
bool sampled_function_count(SampledFunction *sampled_function, const TaskExaminer *examiner,
                            const Observation *observation, const ActiveFunction *active);
void sampled_function_examine(SampledFunction *sampled_function, const TaskExaminer *examiner,
                              const Observation *observation, const ActiveFunction *active);
/* The function, once it has been seen to recur; else NULL. */
const Cfg *sampled_function_recursion(const SampledFunction *sampled_function);
/* For one that does not. A blank finding where there is nothing to say. */
Finding sampled_function_conclude(const SampledFunction *sampled_function);
