/* Runs the instructions of one unwind entry. */
#pragma once

#include "binary/cfi/cfi_row.h"
#include "binary/cfi/cfi_table.h"

/* `row` holds from `start` up to `end`. Return false to stop. */
typedef bool (*CfiRowVisitor)(void *context, uint64_t start, uint64_t end, const CfiRow *row);

/* Visits the rows from address `from` on, in order, as far as the instructions are sound. */
void cfi_program_run(const CfiEntry *entry, uint64_t from, CfiRowVisitor visit, void *context);
