/* The evidence that a function's calls or loops could run as tasks. */
#pragma once

#include "fuse/verdict/active_function.h"

/* One function in one calling context. */
typedef struct SampledFunction SampledFunction;

SampledFunction *sampled_function_new(void);
void sampled_function_free(SampledFunction *sampled_function);

/* Counts a sample, which is cheap. Returns whether it is worth passing to
 * sampled_function_examine(). */
bool sampled_function_count(SampledFunction *sampled_function, const TaskExaminer *examiner,
                            const Observation *observation, const ActiveFunction *active);
void sampled_function_examine(SampledFunction *sampled_function, const TaskExaminer *examiner,
                              const Observation *observation, const ActiveFunction *active);
/* The function, once it has been seen to recur; else NULL. */
const Cfg *sampled_function_recursion(const SampledFunction *sampled_function);
/* For one that does not. A blank finding where there is nothing to say. */
Finding sampled_function_conclude(const SampledFunction *sampled_function);
