/* Reads from a loop's text how its iterations divide each array among them. */
#pragma once

#include "planner/edits/advice.h"
#include "planner/source/sources.h"

/* Returns Splits. There are none for a loop without a counter or a range. */
GArray *splits_of(Sources *sources, const Statement *loop);
