/* Finds the array that a backtracking search fills on its way down, so that each task can have its
 * own copy. `verify` shows that no call reads what a finished one left there. */
#pragma once

#include "planner/edits/tasks/tasking.h"

/* Sets the group's `board`, where it has one whose length and owners the text shows. */
void board_find(Tasking *tasking, Group *group);
