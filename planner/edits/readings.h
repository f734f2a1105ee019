/* The other things that a loop's text may mean: under a macro from the command line, or in another
 * file that includes it. A patch is written once, and must hold for them all. */
#pragma once

#include "planner/edits/hazard/review.h"

/* Adds a change to the sharing where its clauses do not. */
void readings_check(const Review *review);
bool readings_allow_wavefront(Sources *sources, const AdviceRequest *request, const Statement *loop,
                              const GArray *edits);
