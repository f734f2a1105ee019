/* What the rest of a program does with a variable that a loop writes. */
#pragma once

#include "planner/accesses/trace.h"

typedef enum {
    LIVENESS_DEAD,     /* nothing reads what the loop leaves in it */
    LIVENESS_UNSEEN,   /* nor does the text at hand, but another file could */
    LIVENESS_REFILLED, /* it is read only after new stores to it, which may not cover all of it */
    LIVENESS_LIVE,
} Liveness;

typedef struct {
    Liveness liveness;
    int read_line;         /* of the read that makes it live; 0 where the caller may read it */
    bool is_read_in_sight; /* it is live even without the text that the preprocessor left out */
    bool is_set_elsewhere; /* it may hold something when the loop starts */
    bool is_open_to_other_files;
    bool is_named_elsewhere;   /* by another routine */
    bool is_reached_otherwise; /* the loop may get at it by a pointer that was made before */
} Fate;

Fate fate_of(Sources *sources, const Statement *loop, const Trace *trace,
             const TracedVariable *variable);
