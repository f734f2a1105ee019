/* Makes a plan from a profile, and answers questions about it. */
#pragma once

#include "planner/plan.h"

/* The profile is totalled, and must outlive the plan. Fails where an option names no region. */
Plan *plan_new(Profile *profile, const PlanOptions *options, GError **error);
void plan_free(Plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_free)

/* As lookup_candidates(), but a number names the step of that rank. */
GPtrArray *plan_lookup(const Plan *plan, const char *name, bool with_loops, GError **error);
