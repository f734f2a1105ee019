/* Rewrites a loop whose iterations share something, so that it runs in parallel and keeps its
 * output. */
#pragma once

#include "planner/edits/advice.h"
#include "planner/source/sources.h"

/* The advice has no `rewrite` unless that deals with all that the finding and the text show. */
Advice rewrite_loop(Sources *sources, const AdviceRequest *request, const Statement *loop);
/* Appends a Fix for each thing that the text shows, or that an edit could deal with. */
void rewrite_list_fixes(Sources *sources, const AdviceRequest *request, const Statement *loop,
                        GArray *fixes);
