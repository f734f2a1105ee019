/* Splits Fortran text, in free or fixed form, into statements. */
#pragma once

#include "planner/source/token.h"

/* Returns an array of Token, in lower case, with a `;` after each statement. Operators are spelt
 * as in C, and each OpenMP or preprocessor line is a TOKEN_PRAGMA. */
GArray *fortran_lex(const char *path, GBytes *text, bool is_fixed, const IncludeFinder *includes);
