/* Finds a unit's source files where their tree has moved since it was compiled. */
#pragma once

#include "binary/dwarf/reader/dwarf_unit.h"

/* Renames the files in the unit's line table. Its functions must have been indexed. */
void source_tree_follow(DwarfUnit *unit);
