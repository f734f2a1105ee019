/* The dependence tests on one entry of a loop, from its code and any values that a sample bound.
 * They give what the iterations share, and what they could not resolve; the verdict is not theirs.
 */
#pragma once

#include "static/dependence/recurrence.h"
#include "static/ir/latency.h"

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
    UNRESOLVED_PAIR, /* a store and its `unresolved_with` */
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

/* Finds the accesses and the trip counts, which is cheap. `binding` may be NULL. */
LoopAnalysis *loop_analysis_new(const Graph *graph, int loop, Binding *binding,
                                const LoopStatement *statement, const Latencies *latencies);
void loop_analysis_free(LoopAnalysis *analysis);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LoopAnalysis, loop_analysis_free)

/* Instances with the same signature run the same blocks over the same addresses. */
uint64_t loop_analysis_signature(LoopAnalysis *analysis);
/* Fills in the carries, what is unresolved and the timing, unless that is done. */
void loop_analysis_test(LoopAnalysis *analysis);

static inline bool carry_blocks(const Carry *carry)
{
    return carry->kind != DEPENDENCE_REDUCTION && carry->kind != DEPENDENCE_PRIVATE;
}

/* The block that may end the source's loop before its count, or NO_BLOCK. */
int loop_analysis_early_exit(const LoopAnalysis *analysis);
/* Whether an address or the trip count needs a value that the binding does not have. */
bool loop_analysis_lacks_values(const LoopAnalysis *analysis);

/* For the passes. Adds a carry through memory, unless it is known. */
void loop_analysis_add_carry(LoopAnalysis *analysis, DependenceKind kind, int source, int sink,
                             double distance);
void loop_analysis_leave_open(LoopAnalysis *analysis, UnresolvedKind kind, Point point, int site);
/* Sets `is_certain` in each carry. */
void carries_mark_certain(LoopAnalysis *analysis);
