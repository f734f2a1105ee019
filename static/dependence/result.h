/* What the dependence tests find in one entry of a loop. */
#pragma once

#include "static/ir/latency.h"
#include "static/recurrences/recurrence.h"

enum { MAX_CARRIES = 64 }; /* of one kind */

/* Something that passes between iterations, or would without a clause. */
typedef struct {
    DependenceKind kind;
    ReductionKind reduction;
    Point source, sink;
    ValueId phi;                /* for a register or a slot */
    int source_site, sink_site; /* for memory */
    double distance;            /* in machine iterations; 0 where it varies */
    bool is_certain;            /* on every path, and whatever the unresolved code does */
} Carry;

typedef enum {
    UNRESOLVED_IRREDUCIBLE,
    UNRESOLVED_SIZE,
    UNRESOLVED_INDEX,   /* some paths of the machine loop do two iterations */
    UNRESOLVED_HANDLER, /* an exception may be caught within an iteration */
    UNRESOLVED_INSTRUCTION,
    UNRESOLVED_CALL,
    UNRESOLVED_PAIR, /* a store and its `found.partner` */
} UnresolvedKind;

typedef struct {
    UnresolvedKind kind;
    Point point;
    int site; /* or NO_SITE */
} Unresolved;

typedef struct {
    double critical;   /* cycles on the critical path of one iteration */
    double recurrence; /* cycles that the carried chain adds per iteration */
} Timing;

typedef struct {
    Instance *instance;
    LoopStatement statement;
    const Latencies *latencies;
    GHashTable *unstable;
    Dataflow *dataflow; /* NULL where the loop's values could not be analysed either */
    GArray *sites, *recurrences;
    GArray *carries;    /* of Carry */
    GArray *unresolved; /* of Unresolved */
    bool is_tested;
    Timing timing;
    GArray *demotions; /* of Span; with these, a new graph would be right or better */
} LoopAnalysis;

static inline bool carry_blocks(const Carry *carry)
{
    return carry->kind != DEPENDENCE_REDUCTION && carry->kind != DEPENDENCE_PRIVATE;
}

/* For the passes. Adds a carry through memory, unless it is known. */
void loop_analysis_add_carry(LoopAnalysis *analysis, DependenceKind kind, int source, int sink,
                             double distance);
void loop_analysis_leave_open(LoopAnalysis *analysis, UnresolvedKind kind, Point point, int site);
