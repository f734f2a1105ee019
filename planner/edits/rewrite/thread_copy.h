/* Gives each thread its own copy of a variable, also in the routines that the loop calls. */
#pragma once

#include "planner/edits/rewrite/draft.h"

/* The name by which the loop's routine knows the variable; NULL where it may not. */
const char *thread_copy_name(const Draft *draft, const TracedVariable *variable);
bool thread_copy_is_possible(const Draft *draft, const TracedVariable *variable);
/* A copy that the loop's routine can name starts with the variable's value. */
void thread_copy_make(Draft *draft, const TracedVariable *variable);
