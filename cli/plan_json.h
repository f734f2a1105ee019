/* A plan and its profile as JSON. docs/plan.md lists the fields. */
#pragma once

#include "planner/plan.h"

#include <jansson.h>

/* The caller frees the text. */
char *plan_json(const Plan *plan);
