/* Asks for the edits of a plan's loops. */
#pragma once

#include "planner/plan.h"

/* Whether a loop's edits would also deal with the dependences of `finding`. */
bool plan_edits_cover(const Plan *plan, const Candidate *candidate, const Finding *finding);
/* The Fixes for a loop, in an array that the caller unrefs. */
GArray *plan_list_fixes(const Plan *plan, const Candidate *candidate);
/* Advises every loop that the scenario could choose. */
void plan_advise_all(const Plan *plan, const Scenario *scenario);
/* Fills `candidate->advice` for a loop of any verdict, once. */
void plan_advise(const Plan *plan, Candidate *candidate);
