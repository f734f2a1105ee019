#include "planner/plan.h"

const Step *plan_step_of(const Plan *plan, const Candidate *candidate)
{
    for (guint i = 0; i < plan->steps->len; i++)
        if (g_array_index(plan->steps, Step, i).candidate == candidate)
            return &g_array_index(plan->steps, Step, i);
    return NULL;
}
