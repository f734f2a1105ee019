/* Defines and expands the C preprocessor's macros. */
#pragma once

#include "planner/source/token.h"

typedef struct Macros Macros;

Macros *macros_new(void);
void macros_free(Macros *macros);
/* `line` holds what follows the word `define`. */
void macros_define(Macros *macros, TokenCursor line);
void macros_undefine(Macros *macros, const char *name);
bool macros_has(const Macros *macros, const char *name);
/* Appends the tokens, expanded, to an array of Token. Those of a macro's body take the position of
 * its use. */
void macros_expand(Macros *macros, TokenCursor input, GArray *output);
/* Whether expansion was cut short because it grew too large. */
bool macros_overflowed(const Macros *macros);
