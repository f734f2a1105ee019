/* A plan and its profile as JSON. docs/reference/formats.md lists the fields. */
#pragma once

#include "planner/plan.h"

#include <jansson.h>

/* The caller frees the text. */
char *plan_json(const Plan *plan);
/* `file` is that of their loop. */
json_t *plan_json_dependences(const Finding *finding, const char *file);
