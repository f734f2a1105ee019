/* Decides how the threads of a parallel loop share each variable that it uses.
 *
 * The machine code shows that iterations are independent once the scratch memory that it names is
 * private. It says nothing of what the optimiser erased or kept in registers, so the text alone
 * settles scalars, and any store to an address that is the same in each iteration. */
#pragma once

#include "planner/accesses/trace.h"
#include "profile/finding.h"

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
    GPtrArray *notes;
    uint64_t private_bytes; /* of the copies that the clauses put on each thread's stack */
    const char *unsized;    /* a variable whose copy has a size that is not known, or NULL */
    /* Both are interned, or NULL. */
    const char *hidden_dependence; /* as a reason; the machine code lacks it */
    const char *total;             /* a variable that every iteration updates at the same places */
} Sharing;

Sharing sharing_decide(Sources *sources, const Statement *loop, const Trace *trace,
                       const Finding *finding);
void sharing_clear(Sharing *sharing);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sharing, sharing_clear)
