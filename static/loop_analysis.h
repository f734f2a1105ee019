/* Runs the dependence tests on one entry of a loop, from its code and any values that a sample
 * bound. They give what the iterations share and what is unresolved; profile/decide.c gives the
 * verdict. */
#pragma once

#include "static/dependence/result.h"

/* Finds the accesses and the trip counts, which is cheap. `binding` may be NULL. */
LoopAnalysis *loop_analysis_new(const Graph *graph, int loop, Binding *binding,
                                const LoopStatement *statement, const Latencies *latencies);
void loop_analysis_free(LoopAnalysis *analysis);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LoopAnalysis, loop_analysis_free)

/* Instances with the same signature run the same blocks over the same addresses. */
uint64_t loop_analysis_signature(LoopAnalysis *analysis);
/* Fills in the carries, what is unresolved and the timing, unless that is done. */
void loop_analysis_test(LoopAnalysis *analysis);

/* The block that may end the source's loop before its count, or NO_BLOCK. */
int loop_analysis_early_exit(const LoopAnalysis *analysis);
/* Whether an address or the trip count needs a value that the binding does not have. */
bool loop_analysis_lacks_values(const LoopAnalysis *analysis);
