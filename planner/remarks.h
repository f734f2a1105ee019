/* What the reader of a plan should know about the profile behind it. */
#pragma once

#include "planner/plan.h"

/* Why a plan has no steps, and what to try. The caller frees it. */
char *remarks_why_empty(const Plan *plan);
void remarks_add_notes(Plan *plan);
