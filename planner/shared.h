/* Lists all that a loop's iterations share, each thing once, with what to do about it. */
#pragma once

#include "planner/plan.h"

/* Fills `plan->shared` for the hot loops that a patch cannot make parallel. */
void shared_list_hot_loops(Plan *plan);
/* For any loop. The caller clears it. */
SharedList shared_list(const Plan *plan, const Candidate *candidate);
bool shared_list_has(const Plan *plan, const Candidate *candidate, const char *name);
void shared_list_clear(SharedList *list);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SharedList, shared_list_clear)
