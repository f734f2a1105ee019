/* One variable whose sharing is being decided, and the ways to record the decision. */
#pragma once

#include "planner/edits/sharing/claim.h"
#include "planner/edits/sharing/clauses.h"
#include "planner/edits/sharing/fate.h"
#include "profile/finding.h"

/* The uses of a variable's own storage, or those of the memory that it points to. */
typedef struct {
    const Use *first, *write, *passed;
    const Use *fixed_write;   /* to the same address in each iteration */
    const Use *unknown_write; /* to an address that depends on data */
    const Use *read;          /* one that is no update */
    int writes;
    bool has_indexed_write;
    bool is_uniform; /* every iteration writes the same cells */
    bool has_parts;
    const char *operation; /* where every use is an update by this */
} UseSummary;

typedef struct {
    Sources *sources;
    const Statement *loop;
    const Trace *trace;
    const Finding *finding;
    Dialect dialect;
    const TracedVariable *variable;
    const Type *type;
    const char *name;
    Claim claim;
    UseSummary own, pointed;
    Sharing *sharing;
} Subject;

UseSummary use_summary(const TracedVariable *variable, bool is_indirect);
Fate subject_fate(const Subject *subject);
void subject_add(const Subject *subject, ClauseKind kind, const char *item, const char *argument);
void subject_refuse(const Subject *subject, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Whether a clause would give each thread its own copy everywhere. Refuses where not. */
bool subject_takes_clause(const Subject *subject, const Fate *fate);

/* sharing/scalar.c */
void decide_index(const Subject *subject);
void decide_scalar(const Subject *subject);
/* sharing/memory.c */
void decide_aggregate(const Subject *subject);
void decide_pointee(const Subject *subject);
