/* The checks, and what they share. */
#pragma once

#include "planner/edits/hazard/hazard.h"

/* hazard/hazard.c. A sentence that is already there is not added again. */
void review_refuse(const Review *review, const char *format, ...) G_GNUC_PRINTF(2, 3);
void review_note(const Review *review, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* As "line 7" in the loop's file, and "other.c:7" elsewhere. Interned. */
const char *review_place(const Review *review, TextPosition position);
/* The first call that an iteration may make of one of the space-separated functions, or NULL. */
const ForeignCall *review_call(const Review *review, const char *names);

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
