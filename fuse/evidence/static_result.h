/* What the static tests say of one machine loop, with or without a sample's values. */
#pragma once

#include "profile/decide.h"
#include "static/analysis.h"

typedef struct {
    GArray *obligations;
    Timing timing; /* of a source iteration */
    bool is_timed; /* nothing was open, so the timing has every chain */
    GArray *chain; /* of ChainLink, or NULL */
} StaticResult;

/* Without `with_words` the obligations have no names, lines or notes, which take time to find. */
StaticResult static_result_new(LoopAnalysis *analysis, Unrolling unrolling, bool with_words);
void static_result_clear(StaticResult *static_result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(StaticResult, static_result_clear)

Timing source_timing(Timing machine, Unrolling unrolling);
/* `trips` are the source's, or NAN. */
double carried_parallelism(Timing timing, double trips);

/* For this folder: a place in the graph, and the variable that an access belongs to, or NULL. */
SourcePosition describe_point(const Graph *graph, Point point, const LoopStatement *statement);
const char *describe_site(const LoopAnalysis *analysis, const AccessSite *site);
Dependence describe_access(const LoopAnalysis *analysis, const AccessSite *site);
Dependence describe_carry(const LoopAnalysis *analysis, const Carry *carry, int factor);
/* What is missing to settle it, as an interned clause. */
const char *describe_unresolved(const LoopAnalysis *analysis, const Unresolved *unresolved);
GArray *describe_chain(LoopAnalysis *analysis);

/* An open obligation for a value that the outer machine loop of a split statement carries. It may
 * be only the source's index, which the inner machine loop steps too. */
Obligation obligation_of_spread_loop(void);
