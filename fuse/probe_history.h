/* Reads dependences off the history of one watched cell, as an instrumenting profiler reads them
 * off its shadow memory. */
#pragma once

#include "static/sites.h"

typedef struct {
    int site;    /* NO_SITE in code that the analysis did not see */
    Point point; /* the access, or the call that led to it */
    int64_t iteration;
    bool reads, writes; /* with both, the read comes first */
    bool is_fixed;      /* as for an AccessSite */
    ReductionKind reduction;
} Touch;

/* Every access that one loop instance made to the cell while it was watched, in order. */
typedef struct {
    const Touch *touches;
    int count;
    bool sees_start, sees_end; /* of the instance */
} CellHistory;

typedef struct {
    DependenceKind kind;
    Touch source, sink;
} CellConflict;

typedef struct {
    bool has_conflict;
    CellConflict conflict; /* a flow dependence, if there is one */
    bool is_private;       /* several iterations wrote it before they read it */
    bool is_reduced;       /* several iterations reduced into it */
    GArray *cleared;       /* of int: a site, once for each trial that it passed */
    GArray *feeders;       /* of int: the stores whose value their own iteration read */
} CellVerdict;

static inline bool reductions_agree(ReductionKind first, ReductionKind second)
{
    return first != REDUCTION_NONE && first == second;
}

CellConflict cell_conflict(const Touch *earlier, const Touch *later);
CellVerdict cell_history_judge(const CellHistory *history);
void cell_verdict_clear(CellVerdict *verdict);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CellVerdict, cell_verdict_clear)
