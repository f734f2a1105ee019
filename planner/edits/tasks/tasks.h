/* Makes OpenMP tasks of a function's calls. */
#pragma once

#include "planner/edits/advice.h"
#include "planner/source/sources.h"

/* The advice has a `layout` wherever the text allows some tasks, whatever the verdict. It has
 * `edits` too where the finding says which. */
Advice tasks_advise(Sources *sources, const AdviceRequest *request);
