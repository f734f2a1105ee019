/* Memory that lasts for one iteration of a loop, and so can carry nothing to the next: variables
 * declared in its body, the frames of its calls, and what it allocates. */
#pragma once

#include "static/dependence/sites.h"

/* For a place in the frame of the loop's own function. Returns the variable there, or NULL. */
const StackObject *lifetime_inner_object(const Instance *instance, const LoopStatement *statement,
                                         const Span *place);
bool lifetime_is_one_iteration(const Instance *instance, const LoopStatement *statement,
                               const AccessSite *site);
/* The run-time addresses of such variables, for accesses that reach them through loaded pointers.
 * Returns an array of Interval. */
GArray *lifetime_list_addresses(Instance *instance, const LoopStatement *statement);
