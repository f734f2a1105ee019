/* What one run of `verify` gathers about the tasks that a patch would make. */
#pragma once

#include "fuse/verify/goal.h"
#include "trace/inspector.h"

typedef struct TaskChecks TaskChecks;

TaskChecks *task_checks_new(void);
void task_checks_free(TaskChecks *checks);
/* The goal has a layout, and must outlast the checks. */
void task_checks_add_goal(TaskChecks *checks, const VerifyGoal *goal);
/* Appends a Checkpoint, which stays theirs, for each function of a binary that holds a goal. */
void task_checks_search(TaskChecks *checks, CfgCache *cfgs, Binary *binary, GPtrArray *checkpoints);
/* For an answer about one of those. */
void task_checks_add_answer(TaskChecks *checks, const TraceReport *report,
                            const TraceAnswer *answer);

/* `gap` is why the whole run verifies nothing, or NULL. */
VerifyOutcome task_checks_outcome(const TaskChecks *checks, const VerifyGoal *goal,
                                  const char *gap);
void task_checks_revise(const TaskChecks *checks, const VerifyGoal *goal, const char *gap,
                        Finding *finding);
