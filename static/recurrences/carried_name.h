/* Which source variable a carried register or slot holds, by the debug information. */
#pragma once

#include "static/loops/statement.h"
#include "static/ssa/graph.h"

/* For a header phi; NULL unless the variable is declared outside the loop. */
const char *carried_name(const Graph *graph, ValueId phi, const LoopStatement *statement);
/* A variable that each iteration assigns afresh may be given the register that a load was carried
 * in. One that the program carries has a place before the loop too. */
bool carried_is_named_before(const Graph *graph, ValueId phi, const LoopStatement *statement);
