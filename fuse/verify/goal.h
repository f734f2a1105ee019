/* What `verify` is asked to check, and what it answers. */
#pragma once

#include "profile/profile.h"
#include "profile/task_layout.h"

enum { NO_GOAL = -1 };

/* A loop or a function with tasks. What it points to must outlast the verifier. */
typedef struct {
    const Site *site;
    const Finding *finding; /* over all its calling contexts */
    /* The goal that it lies in and would stand in for, or NO_GOAL. Until that one is refuted, this
     * one is checked only while it costs next to nothing. */
    int outer;
    /* A wavefront is planned around the conflicts that the code alone shows. */
    bool is_wavefront;
    /* Whether the loop can still be patched if it has the dependences of `seen`; may be NULL. */
    bool (*tolerates)(void *context, const void *subject, const Finding *seen);
    void *context;
    const void *subject;
    const TaskLayout *layout; /* NULL for a loop */
} VerifyGoal;

typedef enum { VERIFY_UNCHECKED, VERIFY_PASSED, VERIFY_REFUTED } VerifyStatus;

typedef struct {
    VerifyStatus status;
    const char
        *reason; /* an interned clause; where it passed, NULL or a new dependence for an edit */
} VerifyOutcome;
