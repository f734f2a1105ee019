/* Chooses what `verify` should check. */
#pragma once

#include "planner/plan.h"

typedef struct {
    const Candidate *candidate;
    int outer; /* the index of the doubt that it lies in and would stand in for, or -1 */
} PlanGoal;

/* The steps of this plan and of those for other numbers of cores, the hot loops and recursions that
 * are not settled, and the loops that a plan would move to. With `names`, only what they name.
 * Returns an array of PlanGoal that the caller unrefs. */
GArray *plan_goals(const Plan *plan, const char *const *names, GError **error);
