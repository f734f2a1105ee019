/* A plan as a unified diff. */
#pragma once

#include "planner/plan.h"

/* Prints the diff, and on standard error the steps that it leaves to the programmer. */
bool plan_patch_print(const Plan *plan, GError **error);
/* `directory` is where `patch -p1` takes it. */
void plan_patch_print_diff(const GString *diff, const char *directory);
