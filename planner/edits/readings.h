/* The other things that a loop's text may mean: under a macro from the command line, or in another
 * file that includes it. A patch is written once, and must hold for them all. */
#pragma once

#include "planner/edits/hazard/review.h"

/* Adds a change to the sharing where its clauses do not. */
void readings_check(const Review *review);

/* Returns LineEdits, or NULL where it can make none. */
typedef GArray *EditMaker(Sources *sources, const Statement *loop, const AdviceRequest *request);

/* Whether every reading leads to the same edits. */
bool readings_agree(Sources *sources, const AdviceRequest *request, const Statement *loop,
                    const GArray *edits, EditMaker *make_edits);
