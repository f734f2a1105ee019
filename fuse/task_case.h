/* The evidence that a function's calls or loops could run as tasks. */
#pragma once

#include "fuse/code_map.h"
#include "fuse/observation.h"

/* One function in one calling context. */
typedef struct TaskCase TaskCase;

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

TaskCase *task_case_new(void);
void task_case_free(TaskCase *task_case);

/* Counts a sample, which is cheap. Returns whether the case would like to examine it. */
bool task_case_count(TaskCase *task_case, const TaskExaminer *examiner,
                     const Observation *observation, const ActiveFunction *active);
void task_case_examine(TaskCase *task_case, const TaskExaminer *examiner,
                       const Observation *observation, const ActiveFunction *active);
/* The function, once it has been seen to recur; else NULL. */
const Cfg *task_case_recursion(const TaskCase *task_case);
/* For one that does not. A blank finding where there is nothing to say. */
Finding task_case_conclude(const TaskCase *task_case);
