/* The data-sharing clauses of a loop's pragma, and what else it needs. */
#pragma once

#include "planner/accesses/trace.h"

typedef enum {
    CLAUSE_PRIVATE,
    CLAUSE_FIRSTPRIVATE,
    CLAUSE_LASTPRIVATE,
    CLAUSE_CONDITIONAL,
    CLAUSE_LINEAR,
    CLAUSE_REDUCTION,
} ClauseKind;

/* Its strings are interned. */
typedef struct {
    ClauseKind kind;
    const char *item;
    const char *argument; /* a reduction's operator or a linear step; otherwise NULL */
    const TracedVariable *variable;
} Clause;

typedef struct {
    GArray *clauses;    /* of Clause */
    GPtrArray *changes; /* sentences; the clauses are enough only where there are none */
    GPtrArray *refused; /* the TracedVariables that those are about */
    GArray *refusals;   /* of guint: for each of those, the index of its first sentence */
    GPtrArray *notes;
    uint64_t private_bytes; /* of the copies that the clauses put on each thread's stack */
    const char *unsized;    /* a variable whose copy has a size that is not known, or NULL */
    /* Both are interned, or NULL. */
    const char *hidden_dependence; /* as a reason; the machine code lacks it */
    const char *total;             /* a variable that every iteration updates at the same places */
} Sharing;
