/* What a plan leaves serial, and what could be done about it. */
#pragma once

#include "planner/plan.h"

/* Fills `plan->leftovers` once the steps are chosen. */
void leftovers_list(Plan *plan);
Blocker leftovers_find_blocker(const Plan *plan);
/* Why a candidate is no step of the plan. The caller frees it. */
char *leftovers_why(const Plan *plan, const Candidate *candidate);
/* The whole program's, planned anew without a loop's dependences; NAN where that gains little. */
double leftovers_speedup_if_freed(const Plan *plan, const Candidate *candidate);
