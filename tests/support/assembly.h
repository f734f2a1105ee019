/* The static passes, run directly on a few lines of assembly. All of it lives until the test ends.
 */
#pragma once

#include "static/analysis.h"
#include "tests/support/binaries.h"

/* Assembles Intel syntax, with `;` between instructions. The text starts inside the function `f`,
 * and `function NAME` starts another. `a`, `b` and `c` are arrays of 8,000 bytes at the addresses
 * below, and `total` is a variable of 8. */
Binary *assemble(const char *text);
enum { ARRAY_A = 1000000, ARRAY_B = 1008000, ARRAY_C = 1016000, TOTAL = 1024000 };

const Cfg *cfg_named(Binary *binary, const char *function);
/* Fails the test unless the graph passes the verifier. */
Graph *graph_of(Binary *binary, const char *function);
/* Of one of the graph's loops, counted outermost first, with the dependence tests run. `binding`
 * may be NULL. */
LoopAnalysis *analysis_of(const Graph *graph, int loop, Binding *binding);
/* The same for the first loop of `f`, from the code alone. */
LoopAnalysis *analyse_assembly(const char *text);

/* The cycles that those analyses take an operation to need, whatever the processor. */
enum { INTEGER = 1, MULTIPLY = 3, LOAD = 5, FORWARDING = 2, FLOAT_ADD = 4, FLOAT_DIVIDE = 13 };

const char *text_of_form(const Graph *graph, Linear form);
/* The register or promoted slot of a phi. */
const char *holder_of(const Graph *graph, ValueId phi);
/* Adds an item to a list that commas divide, which starts as "". */
const char *list_with(const char *list, const char *item);
