/* What each register or slot that a loop carries is for. */
#pragma once

#include "static/dependence/reduction.h"
#include "static/dependence/sites.h"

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

/* Classifies the needed header phis of the instance's loop and of those inside it, marks the free
 * values, and marks the sites that reduce into memory. Returns an array of Recurrence. */
GArray *recurrences_find(Dataflow *dataflow, GArray *sites, const LoopStatement *statement);
