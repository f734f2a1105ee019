/* Checks what independent iterations and the right clauses do not settle: state that belongs to a
 * thread, ways out of the loop, the algebra of reductions, stack space, and -fopenmp itself. */
#pragma once

#include "planner/edits/hazard/review.h"

/* Adds to the sharing's changes and notes. */
void hazards_check(const Review *review);
