/* The macros that a compiler's command line may define. Where a profile does not hold them, the
 * conditionals in the text show which its authors provided for. */
#pragma once

#include "planner/source/syntax.h"

/* As in -DNAME=VALUE. Its strings are interned. */
typedef struct {
    const char *name, *value;
} Option;

/* Stands for a replacement that cannot be guessed, and that no statement can be read with. */
extern const char OPTION_ANY_TEXT[];

/* The macros, type names and constants that some files define. */
typedef struct Definitions Definitions;

Definitions *definitions_new(void);
void definitions_free(Definitions *definitions);
void definitions_read(Definitions *definitions, const char *text, size_t length);
/* The Options that could change what a text means, in an array that the caller unrefs. */
GArray *definitions_options_for(const Definitions *definitions, const char *text);
