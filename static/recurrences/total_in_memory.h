/* A total that lives in memory, and that the compiler also keeps in a register across iterations.
 */
#pragma once

#include "static/recurrences/reduction.h"

/* Adds to a phi's closure the loads from fixed places that stand in for its running value, as they
 * do after a store or a call that might have changed it. Returns false where there are too many. */
bool closure_adopt_reloads(Closure *closure);
/* Whether two header phis take the same new values on the same paths. */
bool phis_move_together(const Graph *graph, ValueId first, ValueId second);
