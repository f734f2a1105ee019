/* What each register or slot that a loop carries is for. */
#pragma once

#include "static/accesses/sites.h"
#include "static/recurrences/reduction.h"

typedef enum {
    RECURRENCE_HARMLESS, /* unchanged, only read after the loop, or the compiler's own */
    RECURRENCE_INDUCTION,
    RECURRENCE_REDUCTION,
    RECURRENCE_LAST_VALUE, /* some iterations set it, and the last of those counts */
    RECURRENCE_FLOW,
} RecurrenceKind;

typedef struct {
    ValueId phi;
    int loop;
    RecurrenceKind kind;
    ReductionKind reduction;
    ValueId writer, reader;
} Recurrence;
