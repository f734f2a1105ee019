/* Reads a function's exception table. */
#pragma once

#include "binary/cfi/cfi_row.h"
#include "binary/cfi/cfi_table.h"

/* Appends a CfiCatch for each entry of the table that `table` starts with. */
void cfi_list_catches(const CfiSection *table, uint64_t function, GArray *catches);
