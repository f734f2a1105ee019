/* Memory that lasts for one iteration of a loop, and so can carry nothing to the next: variables
 * declared in its body, the frames of its calls, and what it allocates. */
#pragma once

#include "static/accesses/access_site.h"
#include "static/loops/statement.h"

/* For a place in the frame of the loop's own function. Returns the variable there, or NULL. */
const StackObject *lifetime_inner_object(const Instance *instance, const LoopStatement *statement,
                                         const Span *place);
bool lifetime_is_one_iteration(const Instance *instance, const LoopStatement *statement,
                               const AccessSite *site);
