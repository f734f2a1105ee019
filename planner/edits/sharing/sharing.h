/* Decides how the threads of a parallel loop share each variable that it uses.
 *
 * The machine code shows that iterations are independent once the scratch memory that it names is
 * private. It says nothing of what the optimiser erased or kept in registers, so the text alone
 * settles scalars, and any store to an address that is the same in each iteration. */
#pragma once

#include "planner/edits/sharing/clauses.h"
#include "profile/finding.h"

Sharing sharing_new(void);
Sharing sharing_decide(Sources *sources, const Statement *loop, const Trace *trace,
                       const Finding *finding);
void sharing_clear(Sharing *sharing);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sharing, sharing_clear)
