/* C and C++ snippets, which leave out their `#include` lines. */
#pragma once

/* Options, as a profile holds them, that include each standard header whose names a text uses. */
const char *snippet_options(const char *path, const char *text);
