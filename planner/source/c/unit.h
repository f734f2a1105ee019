/* Parses a C or C++ file without its system headers. What cannot be parsed is marked as such. */
#pragma once

#include "planner/source/syntax.h"

Unit *c_parse_unit(Dialect dialect, const char *path, GBytes *text, const IncludeFinder *includes);
/* Sets the routine's body and adds its loops to its unit, where that is still to be done. */
void c_parse_body(Routine *routine);
/* Whether a routine's text holds a word, which takes no parsing. */
bool c_body_has_word(const Routine *routine, const char *word);
