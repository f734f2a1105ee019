/* Finds the calls of one simple statement that could be spawned, and what their results need. */
#pragma once

#include "planner/edits/tasks/tasking.h"

/* Whether a statement makes a call that is worth a task, anywhere in it. */
bool members_may_be_in(const Tasking *tasking, const Statement *statement, bool only_recursive);
/* Appends them to the group. False where the statement has none that can be spawned. `top` is the
 * group's own statement that holds it, or is it. */
bool members_add(Tasking *tasking, Group *group, const Statement *top, const Statement *statement);
/* Whether it folds an integer into another in a way that `omp atomic` takes. */
bool is_atomic_update(const Statement *statement);
/* Whether it is the statement that takes a RESULT_LISTED member's result, or one after that. */
bool member_tail_holds(const Member *member, const Statement *statement);
