/* The list of what a loop's iterations share, for the terminal and as JSON. */
#pragma once

#include "planner/plan.h"

#include <jansson.h>

void shared_view_print(const SharedList *list, int indent);
/* The plan's list for a candidate, where fixing it would gain, and no loop around it has one. */
void shared_view_print_for(const Plan *plan, const Candidate *candidate, int indent);
json_t *shared_view_json(const Plan *plan);
