/* The macros that a compiler's command line defined, which -g3 records. */
#pragma once

#include "binary/dwarf/reader/dwarf_die.h"

/* As -D and -U options, one a line, which the caller frees. NULL where the unit lists no macros. */
char *command_line_macros(Die root);
