/* The kinds of edit. Each does nothing where it does not apply, or cannot show that it keeps the
 * program's output. */
#pragma once

#include "planner/edits/rewrite/draft.h"

/* workspace.c: `refused` holds the TracedVariables that no clause suits. It traces the loop anew.
 */
void give_workspaces(Draft *draft, const GPtrArray *refused);
/* cursor.c: gives a loop over a list or the like an index. */
bool count_items(Draft *draft);
/* memo.c */
void lock_memo_tables(Draft *draft);
/* extreme.c: a minimum or a maximum, with where it lies. */
void merge_extremes(Draft *draft);
/* totals.c */
void share_totals(Draft *draft, TracedVariable *variable);
/* thread_copy.c: a static or a global that the loop's callees use as scratch. */
void copy_scratch(Draft *draft, TracedVariable *variable);
/* ordered.c: the last resort, for all that is left. */
void keep_in_order(Draft *draft, const GPtrArray *refused);
