/* A plan as a unified diff. */
#pragma once

#include "planner/plan.h"

/* Prints the diff, and on standard error the steps that it leaves to the programmer. */
bool plan_patch_print(const Plan *plan, GError **error);
