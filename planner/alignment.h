/* Makes the loops beside a wavefront run in its direction. */
#pragma once

#include "planner/plan.h"

void alignment_apply(Plan *plan);
