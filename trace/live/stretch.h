/* One stretch of the real program in translation: from a breakpoint until no checked loop is under
 * way. */
#pragma once

#include "trace/live/inspected.h"

/* For a thread at one of `first`'s breakpoints. Leaves it in its own code. */
void stretch_run(Inspected *inspected, Shadow *shadow, Placement *first);
