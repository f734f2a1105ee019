/* A plan and its profile as JSON. docs/plan.md lists the fields. */
#pragma once

#include "planner/plan.h"

#include <jansson.h>

/* The caller frees the text. */
char *plan_json(const Plan *plan);
/* Text from a profile, which need not be valid UTF-8; null for NULL. */
json_t *plan_json_text(const char *text);
