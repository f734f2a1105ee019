/* Checks that a loop has a form that OpenMP takes. */
#pragma once

#include "planner/accesses/trace.h"

/* Each returns the change that is needed, which the caller frees, or NULL. */
char *loop_form_place_change(const Statement *loop); /* where no head could take a directive */
char *loop_form_head_change(const Statement *loop);
char *loop_form_body_change(const Trace *trace);
/* The loop that makes up the whole body, where `collapse` could take it in; otherwise NULL. */
const Statement *loop_form_collapsible(const Statement *loop, const Trace *outermost);
