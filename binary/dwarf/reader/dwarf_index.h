/* Finds the unit and the function at an address, and reads each on first use. */
#pragma once

#include "binary/dwarf/reader/dwarf_unit.h"

/* Reads the index of units on first use. The caller unlocks `lock`. */
DebugInfo *debug_info_lock(Binary *binary);
DwarfUnit *debug_unit_with_root(DebugInfo *debug, uint64_t offset);
/* These give NULL where no entry covers the address, and accept NULL. */
DwarfUnit *debug_unit_at(DebugInfo *debug, uint64_t address);
DebugFunction *unit_function_at(DwarfUnit *unit, uint64_t address);
