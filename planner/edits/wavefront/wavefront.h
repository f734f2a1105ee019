/* Rewrites a nest whose cells depend on earlier rows and columns as a pipeline of tiles. */
#pragma once

#include "planner/edits/advice.h"
#include "planner/source/sources.h"

/* Returns the LineEdits, or NULL where the text does not prove that tiles keep the result. */
GArray *wavefront_edits(Sources *sources, const Statement *loop, const AdviceRequest *request);
