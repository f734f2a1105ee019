/* Starts the threads around the calls that lead into a recursion. */
#pragma once

#include "planner/edits/tasks/tasking.h"

/* The Statements outside the recursion that call the function and can be put in a parallel region,
 * in an array that the caller unrefs. */
GPtrArray *entries_find(Tasking *tasking);
/* Appends the LineEdits for one of them. */
void entry_write(Tasking *tasking, const Statement *entry, GArray *edits);
