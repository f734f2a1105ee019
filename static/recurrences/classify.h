/* Classifies what a loop carries in registers and promoted slots. */
#pragma once

#include "static/recurrences/recurrence.h"

/* Classifies the needed header phis of the instance's loop and of those inside it, marks the free
 * values, and marks the sites that reduce into memory. Returns an array of Recurrence. */
GArray *recurrences_find(Dataflow *dataflow, GArray *sites, const LoopStatement *statement);
