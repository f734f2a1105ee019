/* The loop that the hazard checks look at, and the ways to record what they find. */
#pragma once

#include "planner/edits/advice.h"
#include "planner/edits/sharing/sharing.h"

typedef struct {
    Sources *sources;
    const AdviceRequest *request;
    const Statement *loop;
    const Trace *trace;
    Sharing *sharing;
} Review;

/* A sentence that is already there is not added again. */
void review_refuse(const Review *review, const char *format, ...) G_GNUC_PRINTF(2, 3);
void review_note(const Review *review, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* As "line 7" in the loop's file, and "other.c:7" elsewhere. Interned. */
const char *review_place(const Review *review, TextPosition position);
/* The first call that an iteration may make of one of the space-separated functions, or NULL. */
const ForeignCall *review_call(const Review *review, const char *names);
