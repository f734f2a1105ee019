/* Lists what one iteration of a loop does to each variable, by walking its text and that of the
 * routines it calls, and following pointers and references back to the variables they came from. */
#pragma once

#include "planner/accesses/trace.h"

/* The loop is a range loop or has a counter. */
Trace *trace_loop(Sources *sources, const Statement *loop);
/* Lists the uses of one variable in a routine, apart from those in `loop`. A use has no cover where
 * it may see what the loop left, or, with `from_entry`, what the routine was entered with. */
Trace *trace_around(Sources *sources, const Routine *routine, const Statement *loop,
                    const Symbol *symbol, bool from_entry);
