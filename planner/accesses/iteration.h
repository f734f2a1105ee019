/* Lists what one iteration of a loop does to each variable, by walking its text and that of the
 * routines it calls, and following pointers and references back to the variables they came from. */
#pragma once

#include "planner/accesses/trace.h"

/* Without a range or a counter, an iteration is the loop's test, body and step. */
Trace *trace_loop(Sources *sources, const Statement *loop);
/* The same, as if the body began with the Statements in `opening` and ended with those in
 * `closing`. Either may be NULL. */
Trace *trace_extended_loop(Sources *sources, const Statement *loop, const GPtrArray *opening,
                           const GPtrArray *closing);
/* The same for one run of any statement, as if it were an iteration. */
Trace *trace_statement(Sources *sources, const Statement *statement);
/* Lists the uses of one variable in a routine, apart from those in `loop`. A use has no cover where
 * it may see what the loop left, or, with `from_entry`, what the routine was entered with. */
Trace *trace_around(Sources *sources, const Routine *routine, const Statement *loop,
                    const Symbol *symbol, bool from_entry);
