/* Decides whether the iterations of one loop instance depend on each other.
 *
 * loop_analysis_new() uses the code and the bound values. What that leaves in doubt,
 * loop_analysis_replay() tries to settle by running the loop's address arithmetic against the
 * process's tables. */
#pragma once

#include "static/latency.h"
#include "static/recurrence.h"

/* Something that passes between iterations, or would without a clause. */
typedef struct {
    DependenceKind kind;
    ReductionKind reduction;
    Point source, sink;
    ValueId phi;                /* for a register or a slot */
    int source_site, sink_site; /* for memory */
    double distance;            /* in machine iterations; 0 where it varies */
} Carry;

typedef enum {
    DOUBT_NONE,
    DOUBT_IRREDUCIBLE,
    DOUBT_TOO_MANY_ACCESSES,
    DOUBT_UNROLLED, /* iterations that the compiler joined write to one place */
    DOUBT_INSTRUCTION,
    DOUBT_HANDLER, /* an exception may be caught within an iteration */
    DOUBT_CALL,
    DOUBT_TARGETS,   /* an indirect call may go where no sample saw it go */
    DOUBT_OVERLAP,   /* two sites; needs values, or tables */
    DOUBT_ADDRESS,   /* the replay could not work out where a site goes */
    DOUBT_REWRITTEN, /* the loop changes a table that the replay read */
    DOUBT_TOO_LONG,
} DoubtKind;

typedef struct {
    DoubtKind kind;
    Point point;
    int site; /* or NO_SITE */
} Doubt;

typedef struct {
    double critical;   /* cycles on the critical path of one iteration */
    double recurrence; /* cycles that the carried chain adds per iteration */
} Timing;

typedef struct {
    Instance *instance;
    LoopStatement statement;
    const Latencies *latencies;
    GHashTable *unstable;
    Dataflow *dataflow;
    GArray *sites, *recurrences;
    GArray *carries; /* of Carry */
    bool is_tested;
    Doubt doubt;
    Timing timing;
    bool may_collide; /* memory reductions that may turn out never to meet */

    /* What a replay adds. */
    bool read_tables;
    int64_t trials;    /* the iterations that it ran */
    bool is_complete;  /* it ran them all */
    double inner_work; /* instructions per iteration, where it counted them; else 0 */

    /* With these, a new graph would be right or better. */
    GArray *wanted_pins;    /* of Span */
    GArray *wanted_targets; /* of CallTarget */
} LoopAnalysis;

/* Finds the accesses and the trip counts, which is cheap. `binding` may be NULL. */
LoopAnalysis *loop_analysis_new(const Graph *graph, int loop, Binding *binding,
                                const LoopStatement *statement, const Latencies *latencies);
void loop_analysis_free(LoopAnalysis *analysis);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LoopAnalysis, loop_analysis_free)

/* Instances with the same signature run the same blocks over the same addresses and tables. */
uint64_t loop_analysis_signature(LoopAnalysis *analysis);
/* Fills in the carries, the doubt and the timing, unless that is done. */
void loop_analysis_test(LoopAnalysis *analysis);
bool loop_analysis_wants_replay(const LoopAnalysis *analysis);
/* Runs for at most about `steps` operations. */
void loop_analysis_replay(LoopAnalysis *analysis, int64_t steps);

/* Counts the iterations of a loop that no induction variable ends, such as a walk along a list.
 * Returns 0 where that takes too long or the exit cannot be worked out. */
int64_t loop_analysis_count_trips(LoopAnalysis *analysis, int64_t steps, bool *is_from_start);

static inline bool carry_blocks(const Carry *carry)
{
    return carry->kind != DEPENDENCE_REDUCTION && carry->kind != DEPENDENCE_PRIVATE;
}

/* The block that may end the source's loop before its count, or NO_BLOCK. */
int loop_analysis_early_exit(const LoopAnalysis *analysis);
bool loop_analysis_is_carried(const LoopAnalysis *analysis);
/* Whether an address or the trip count needs a value that the binding does not have. */
bool loop_analysis_lacks_values(const LoopAnalysis *analysis);
/* Whether what it carries may lie on a path that a missing value would have ruled out. */
bool loop_analysis_is_half_pruned(const LoopAnalysis *analysis);
bool loop_analysis_has_inner_loops(const LoopAnalysis *analysis);
/* Adds a carry through memory, unless it is known. */
void loop_analysis_add_carry(LoopAnalysis *analysis, DependenceKind kind, int source, int sink,
                             double distance);
void loop_analysis_doubt(LoopAnalysis *analysis, DoubtKind kind, int site);
