/* Estimates, from the profile, the share of a loop's time that an edit leaves to one thread. Each
 * gives 0 where the request has no profile. */
#pragma once

#include "planner/edits/rewrite/draft.h"

/* For a run of statements of the loop's body. `inside` and `outside` hold the interned names of
 * what they call, and of what the rest of the body does. */
double cost_of_statements(const Draft *draft, int first_line, int last_line, GPtrArray *inside,
                          GPtrArray *outside);
/* With what it calls. */
double cost_of_routine(const Draft *draft, const Routine *routine);
/* The same, less those of `callees` that it calls. */
double cost_of_lookups(const Draft *draft, const Routine *routine, const GPtrArray *callees);
/* For an update that several cores contend for. */
double cost_of_atomic(const Draft *draft, const Statement *update);
