/* Runs the C preprocessor over the text that a profile holds. */
#pragma once

#include "planner/source/token.h"

/* Returns an array of Token, which is empty where the macros expand without bound. The compiler's
 * options are not known, so a macro that no text defines counts as undefined; the names in what
 * is left out on that ground go to the unit's `hidden_names`. */
GArray *c_preprocess(Unit *unit, const char *path, GBytes *text, const IncludeFinder *includes);
