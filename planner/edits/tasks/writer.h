/* Writes the text that makes tasks of a function's calls. */
#pragma once

#include "planner/edits/tasks/overlap.h"

/* Appends the LineEdits for the groups that overlap, and returns the cut-off in words, interned, or
 * NULL for none. Sets a refusal and leaves `edits` empty where it cannot. */
const char *writer_write(Tasking *tasking, const Finding *finding, GArray *edits);
