/* The one owner of the verdict.
 *
 * A region has an obligation for each thing that could order its iterations or calls. Static tests,
 * samples, traces, other runs and the source text only add obligations and evidence. */
#pragma once

#include "profile/finding.h"

typedef enum {
    OBLIGATION_COVERAGE, /* that what was examined stands for the source's loop */
    OBLIGATION_VALUE,    /* a carried register or slot */
    OBLIGATION_MEMORY,
    OBLIGATION_CALL, /* or other code whose effects are not known */
    OBLIGATION_EXIT,
} ObligationKind;

typedef enum { OBLIGATION_OPEN, OBLIGATION_DISCHARGED, OBLIGATION_REFUTED } ObligationStatus;

typedef struct {
    ObligationKind kind;
    ObligationStatus status;
    Evidence evidence;
    const char *note; /* interned: what is missing, or what the step should mention; or NULL */
    /* Not 0 where an open one concerns only so much of the region's time. */
    double share;
    bool has_dependence;
    Dependence dependence; /* the witness, or the clause that discharging it takes */
    /* A total into memory that may turn out never to meet another, which a trace can show. */
    bool is_provisional;
    uint64_t call; /* for one that may never run: its ELF address in the loop's binary, or 0 */
} Obligation;

typedef struct {
    Verdict verdict;
    Evidence evidence;
    const Obligation *decisive; /* the strongest witness, or the first that is open; or NULL */
} Decision;

/* A loop is carried if one obligation is refuted, and `doacross` if that leaves it
 * `carried_parallelism`. It is parallel if all are discharged, on the weakest evidence among them.
 * A function has no verdict but `tasks`. */
Decision decide(const Obligation *obligations, size_t count, bool is_function,
                double carried_parallelism);

/* Gives a loop's finding its verdict, evidence, dependences and reason. Its `self_parallelism` must
 * be what a carried dependence would leave, and its `trip_count` be set. */
void finding_decide(Finding *finding, const GArray *obligations);
/* One obligation that stands for all those that a finding was decided on. */
Obligation obligation_of_finding(const Finding *finding, double share);

static inline GArray *obligations_new(void)
{
    return g_array_sized_new(false, false, sizeof(Obligation), 1);
}

static inline Obligation *obligation_at(const GArray *obligations, guint index)
{
    return &g_array_index(obligations, Obligation, index);
}

/* decide() for a loop whose self-parallelism is not known, so that a carried one is serial. */
static inline Decision obligations_decide(const GArray *obligations)
{
    return decide(obligation_at(obligations, 0), obligations->len, false, 1);
}

/* Appends one, or widens the one that says the same. */
void obligations_add(GArray *obligations, const Obligation *added);
void obligations_add_open(GArray *obligations, ObligationKind kind, const char *note, double share);
bool obligations_have_provisional(const GArray *obligations);

/* Interned text for reasons. */
const char *reason_printf(const char *format, ...) G_GNUC_PRINTF(1, 2);
const char *reason_line(SourcePosition position);
const char *reason_quoted(const char *name, const char *otherwise);
const char *reason_for_witness(const Dependence *witness);
