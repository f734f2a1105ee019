/* Graphs and forms as text. The caller frees each result. */
#pragma once

#include "static/loops/instance.h"

/* One line for each block and each live value. */
char *graph_text(const Graph *graph);
/* As in "rdi + 8*i1 - 16", where i1 counts the iterations of the outermost loop. */
char *form_text(const Graph *graph, const Linear *form);
/* A register, or a promoted slot by its place. */
char *variable_text(const Graph *graph, int variable);
