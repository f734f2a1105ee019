/* Estimates how much of a parallel loop's data its neighbours leave in other cores' caches. */
#pragma once

#include "planner/edits/adviser.h"
#include "planner/model/survey.h"

/* Sets `moving_share` in the contexts of the candidates that have been advised. */
void movement_estimate(Survey *survey, Adviser *adviser);
