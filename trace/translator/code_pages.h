/* The pages of a program's code that have been translated from, as they were when last read. */
#pragma once

#include "static/ir/lifter.h"
#include "trace/snapshot/snapshot.h"

typedef struct CodePages CodePages;

CodePages *code_pages_new(void);
void code_pages_free(CodePages *pages);

/* Executable bytes from an address on, which last until the next call: enough for a long block, if
 * there are so many. They `may_change` unless they are a file's and cannot be written. */
CodeSpan code_pages_read(CodePages *pages, Snapshot *snapshot, uint64_t address, bool *may_change);
/* Reads again those that hold any of `range`, and returns whether there were any. Adds the
 * ByteRange of each whose bytes or rights have changed to `changed`. */
bool code_pages_refresh(CodePages *pages, Snapshot *snapshot, ByteRange range, GArray *changed);
