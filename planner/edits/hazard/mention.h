/* Finds words and directives in all the text at hand, whether or not it could be parsed. */
#pragma once

#include "planner/source/sources.h"

typedef struct {
    const char *text;
    TextPosition position;
    const Unit *unit;
} Mention;

/* Each returns an array of Mention, which the caller unrefs. */

/* The space-separated words, also in text that the preprocessor left out on a guess. */
GArray *mentions_of_words(Sources *sources, const char *words);
/* OpenMP's directives, each from the word `omp` on. */
GArray *mentions_of_directives(Sources *sources);
