/* Finds the routines that a call through a variable may run. */
#pragma once

#include "planner/source/sources.h"

/* Adds the Routines that a lambda, a routine's name, a function object or a variable stands for.
 * A parameter is looked up at every call of its routine. Returns false where some are not found. */
bool callees_gather(Sources *sources, Unit *unit, const Expression *callable, GPtrArray *routines);
/* Adds the methods whose addresses are taken, as in `&Class::name`. */
void callees_gather_pointed_methods(Sources *sources, Unit *unit, GPtrArray *routines);
/* Adds the methods of a name that an object of a class may run: any class's, where that is NULL. */
void callees_gather_methods(const GPtrArray *named, const Structure *structure,
                            GPtrArray *routines);
