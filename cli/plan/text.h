/* A plan for people, and the pieces that the other text views share with it. */
#pragma once

#include "cli/layout.h"
#include "planner/plan.h"

void plan_text_print(const Plan *plan);
/* One line on what was recorded. */
void plan_text_print_run(const Profile *profile);
void plan_text_print_notes(const Plan *plan);
/* A step's pragma or change, and its caution. */
void plan_text_print_edit(const char *pragma, const char *change, const char *note);

Style plan_text_verdict_style(Verdict verdict);
/* A trip count or a self-parallelism, or "-" where it is not known. */
void plan_text_count_cell(Layout *layout, double count);
/* A function's name, cut short where it would swamp a table. The caller frees it. */
char *plan_text_function(const Site *site);
