/* Makes DataTypes of type entries. DebugInfo's lock guards all of it. */
#pragma once

#include "binary/dwarf/data_type.h"
#include "binary/dwarf/reader/dwarf_unit.h"

/* The type of a variable, member or pointer, not yet read; NULL for void. */
const DataType *dwarf_type_of(DebugInfo *debug, Die die, Language language);
