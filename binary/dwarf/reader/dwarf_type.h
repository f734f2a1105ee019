/* The kinds and sizes of variables. */
#pragma once

#include "binary/dwarf/reader/dwarf_die.h"

/* Fills in what an entry declares, leaving out its place and depth. */
Variable dwarf_describe_variable(Die die, Language language, GStringChunk *strings);
/* Returns 0 where the extent is known only at run time. */
uint64_t dwarf_array_extent(Die subrange, Language language);
