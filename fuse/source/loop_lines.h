/* Which lines of a source file start loops. Line tables say only where a loop's instructions came
 * from, and a statement such as `do {` or `for (;;)` has none. */
#pragma once

#include "binary/binary.h"

typedef enum {
    LINE_OTHER,
    LINE_TESTED_LOOP,   /* starts a loop whose own line has code: for, while, a counted do */
    LINE_UNTESTED_LOOP, /* starts one whose line has none: do {, loop {, while (1) */
    LINE_IMPLICIT_LOOP, /* may loop without a keyword: a macro, a Fortran array statement */
} LineKind;

typedef struct LoopLines LoopLines;
/* Reads each file once. Not for sharing between threads. */
typedef struct SourceCache SourceCache;

SourceCache *source_cache_new(void);
void source_cache_free(SourceCache *cache);
/* NULL where the file cannot be read, or is newer than the binary. */
const LoopLines *source_cache_get(SourceCache *cache, const Binary *binary, const char *file);

/* These take NULL for the lines, and any line. */
LineKind source_line_kind(const LoopLines *loop_lines, int line);
bool source_starts_loop(const LoopLines *loop_lines, int line);
/* The first line of a statement that is spread over several; for `} while`, the line of its do. */
int source_statement_start(const LoopLines *loop_lines, int line);
/* The last line of the statement that starts on a line. */
int source_statement_end(const LoopLines *loop_lines, int line);
/* Whether a line starts an `if` that can repeat only as part of the loop statement around it, since
 * that holds no `goto`. */
bool source_only_chooses(const LoopLines *loop_lines, int line);
/* The innermost loop statement around a line; 0 for none. */
int source_enclosing_loop(const LoopLines *loop_lines, int line);
