/* Checks that a graph is in SSA form, and keeps the order that later passes rely on. */
#pragma once

#include "static/ssa/graph.h"

/* Where the environment has this, graph_new() checks every graph and aborts at a flaw. */
#define VERIFY_SSA_VARIABLE "KREMPERF_VERIFY_SSA"

/* The first rule that a finished graph breaks and where, which the caller frees; or NULL. */
char *graph_flaw(const Graph *graph);
