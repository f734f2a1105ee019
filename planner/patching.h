/* Makes a patch of a plan's steps. */
#pragma once

#include "planner/edits/patch.h"
#include "planner/edits/pragma.h"
#include "planner/plan.h"

/* A step that a patch is to hold, with any change to the directives that open its regions. */
typedef struct {
    const Step *step;
    Amendment amendment;
} PatchChoice;

/* `choices` is of PatchChoice; NULL stands for the steps that are ready, as they are. */
bool plan_patch(const Plan *plan, const GArray *choices, const char *directory, Patch *patch,
                GError **error);
/* The ready step just before this one in the text, if one region could hold both; or NULL. */
const Step *plan_step_before(const Plan *plan, const Step *step);
