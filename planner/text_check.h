/* Holds parallel verdicts against the source. An optimiser that swaps two loops, splits one, or
 * turns a recurrence into a counter leaves machine code with fewer dependences than the text. */
#pragma once

#include "planner/edits/adviser.h"
#include "profile/profile.h"

/* Changes the findings that the text contradicts, always to a more cautious verdict. */
void text_check_verdicts(Profile *profile, Adviser *adviser);
