/* The checks, and what they share. */
#pragma once

#include "planner/edits/hazard/review.h"

/* hazard/callers.c: the routines that may be running while the loop does. */
typedef struct {
    GHashTable *names;
    bool reach_main; /* otherwise some callers were not found */
} Callers;

Callers callers_of_loop(const Review *review);
void callers_clear(Callers *callers);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Callers, callers_clear)
/* Whether it is a call that may run the loop. */
bool callers_lead_to_loop(const Callers *callers, const Review *review, const Expression *call);

void check_status(const Review *review);
void check_modes(const Review *review);
void check_ways_out(const Review *review);
void check_reductions(const Review *review);
void check_overlaps(const Review *review);
void check_thread_stack(const Review *review);
void check_moved_locals(const Review *review);
void check_directives(const Review *review);
void check_process(const Review *review);
void check_counted_copies(const Review *review);
