/* Finds the routines that a call through a variable may run. */
#pragma once

#include "planner/source/sources.h"

/* Adds to `routines`, and returns whether that is all of them. */
bool callees_gather(Sources *sources, Unit *unit, const Expression *callable, GPtrArray *routines);
