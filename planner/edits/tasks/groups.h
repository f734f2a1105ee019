/* Finds the statements of a function whose calls could be spawned and then waited for together. */
#pragma once

#include "planner/edits/tasks/tasking.h"

/* Fills the tasking's `groups`, as far as the text allows. */
void groups_find(Tasking *tasking);
/* Whether nothing follows a group but arithmetic on results, as far as a compiler is concerned. */
bool group_ends_function(const Tasking *tasking, const Group *group);
