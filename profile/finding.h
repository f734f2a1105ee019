/* What the analysis concluded about one region. */
#pragma once

#include "common/verdict.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Strings in a finding are interned (g_intern_string), or NULL where not known. */
typedef struct {
    const char *file;
    int line, column;
    bool in_callee; /* in a function that the loop calls, inlined or not */
} SourcePosition;

typedef struct {
    DependenceKind kind;
    Storage storage;
    ReductionKind reduction;
    const char *name;       /* the variable, where the debug information or a symbol gives it */
    SourcePosition source;  /* the earlier access */
    SourcePosition sink;    /* the later one */
    double distance;        /* in source iterations; 0 where it varies or is not known */
    double iteration_share; /* of the traced iterations, those that met it; 0 where not known */
    uint64_t bytes;         /* the extent of private or reduced memory; 0 where not known */
    bool is_array;          /* more than one element is involved */
    bool needs_first_value; /* private, but some elements keep their earlier values */
} Dependence;

/* One instruction on the longest carried chain. */
typedef struct {
    uint64_t address;
    const char *text;
    int line;
    double cycles;
} ChainLink;

/* One of the independent pieces of a function whose verdict is `tasks`. */
typedef struct {
    const char *callee; /* NULL for a loop */
    int line;           /* of the call or the loop */
    double share;       /* of the function's time; NAN where not known */
    /* From `verify`, which knows a call by its line and column. */
    int column;
    bool overlaps; /* it ran beside the next call, or beside its loop's other trips */
    bool waits;    /* in some run, what followed it had to wait */
} Task;

/* Which calls of a recursion are large enough to spawn tasks. */
typedef struct {
    int depth;           /* so many levels of tasks; 0 where it was not measured */
    const char *measure; /* a parameter, its negative, or a difference of two; or NULL */
    double least;        /* of that measure */
    double grain;        /* the instructions for each task, were there no cut-off */
} Cutoff;

/* Numbers are NAN where they are not known. Iterations are the source's. */
typedef struct {
    Verdict verdict;
    Evidence evidence;
    const char *reason;
    double self_parallelism;
    double trip_count;        /* iterations per entry */
    double critical_cycles;   /* the critical path of one iteration */
    double recurrence_cycles; /* what the carried chain adds per iteration */
    double entry_seconds;     /* a lower bound on the time of one entry, from its instructions */
    double entry_bytes;       /* the distinct bytes that one entry touches */
    double imbalance;      /* the last iteration's work less the first's, over their sum: -1 to 1 */
    bool irregular;        /* the work of an iteration depends on data */
    bool is_checked_whole; /* `verify` saw every iteration, so `dependences` is complete */
    uint64_t instances;    /* the entries that a dynamic verdict rests on */
    uint64_t trials;       /* the iterations or calls that a probed verdict rests on */
    Cutoff cutoff;
    GArray *dependences; /* of Dependence, or NULL */
    GArray *chain;       /* of ChainLink, or NULL */
    GArray *tasks;       /* of Task, in program order, or NULL */
} Finding;

/* An unknown verdict with nothing known. */
Finding finding_unknown(const char *reason);
void finding_clear(Finding *finding);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Finding, finding_clear)
Finding finding_copy(const Finding *finding);
/* True for a region that no analysis looked at. */
bool finding_is_blank(const Finding *finding);

guint finding_dependence_count(const Finding *finding);
const Dependence *finding_dependence(const Finding *finding, guint index);
void finding_add_dependence(Finding *finding, const Dependence *dependence);

bool verdict_is_parallel(Verdict verdict);   /* doall or reduction */
bool verdict_is_carried(Verdict verdict);    /* doacross or serial */
bool evidence_is_certain(Evidence evidence); /* proved or verified */
/* Whether it keeps a loop from being parallel as written. */
bool dependence_blocks(const Dependence *dependence);
const Dependence *finding_first_blocker(const Finding *finding); /* or NULL */

/* The words of the JSON interface. EVIDENCE_NONE and REDUCTION_NONE have none, and give NULL. */
const char *verdict_name(Verdict verdict);
const char *evidence_name(Evidence evidence);
const char *dependence_kind_name(DependenceKind kind);
const char *storage_name(Storage storage);
const char *reduction_name(ReductionKind reduction);
