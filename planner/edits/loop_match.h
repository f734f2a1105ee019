/* Checks that a loop of the profile is the one that the text has at its line. */
#pragma once

#include "planner/edits/advice.h"

/* `loops` holds the Statements that begin on the line, outermost first. Returns why the finding
 * may not be about the first of them, and what to do; otherwise NULL. */
const char *loop_match_doubt(const AdviceRequest *request, const GPtrArray *loops);
