/* Puts an analysis in the programmer's terms: lines, names and a sentence. */
#pragma once

#include "profile/finding.h"
#include "static/analysis.h"
#include "static/workload.h"

/* What an instance's analysis comes to, from the mildest on. */
typedef enum {
    OUTCOME_INDEPENDENT,
    OUTCOME_REDUCES,
    OUTCOME_IN_DOUBT,
    OUTCOME_CARRIES,
    OUTCOME_COUNT,
} Outcome;

typedef struct {
    Outcome outcome;
    double self_parallelism; /* NAN for an independent loop of unknown length, or in doubt */
    Timing timing;           /* of a source iteration */
} Assessment;

/* `trips` are the source's, or NAN. */
Assessment assess_analysis(const LoopAnalysis *analysis, Unrolling unrolling, double trips);
/* Gives the verdict's reason, dependences and chain; the figures are left unknown. */
Finding describe_analysis(LoopAnalysis *analysis, Unrolling unrolling, Outcome outcome);

SourcePosition describe_point(const Graph *graph, Point point, const LoopStatement *statement);
/* The variable that an access belongs to, or NULL; interned. */
const char *describe_site(const LoopAnalysis *analysis, const AccessSite *site);
