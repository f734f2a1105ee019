/* What the analysis of a loop may know of its source. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The statement that a loop came from. `line` is 0 where there is no debug information. */
typedef struct {
    int line, end_line;
    int depth; /* of its function among the inlined frames */
    /* A bit for each line from `line` on that is known to be in no inner loop statement. */
    uint64_t own_lines;
    /* Jump threading may leave one statement as two machine loops, one inside the other, of which
     * the outer only repeats lines of the inner. */
    bool is_wrapped; /* this is the inner one */
    /* The statement is spread over nested machine loops, so this one's iterations are not the
     * source's: what it carries, and where it exits, proves nothing. */
    bool is_fragment;
    bool has_inner_fragment;
} LoopStatement;
