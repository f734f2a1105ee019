/* Splits C and C++ text into preprocessing tokens. */
#pragma once

#include "planner/source/token.h"

/* Returns an array of Token. A `>` is always a token of its own, since two may close templates. */
GArray *c_lex(const char *file, const char *text, size_t length);
