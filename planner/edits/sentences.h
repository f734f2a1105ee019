/* Joins the clauses that the checks gather into sentences. The caller frees each result. */
#pragma once

#include <glib.h>

char *sentence_of(const char *clause);
/* NULL where there are none. */
char *sentences_of(const GPtrArray *clauses);
