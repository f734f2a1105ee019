/* Decides how a group's tasks share each variable.
 *
 * `verify` checks memory, but a function's own variables may be in registers or share slots, and
 * the optimiser may erase a static. So the text alone settles those, and must account for each. */
#pragma once

#include "planner/edits/tasks/tasking.h"

/* Fills the members' clauses and the group's atomic updates, or refuses. */
bool variables_decide(Tasking *tasking, Group *group);
