/* The text of a counted `for` loop's head, for edits that rewrite it. */
#pragma once

#include "planner/source/sources.h"
#include "planner/source/update.h"

/* In `for (int i = 0; i < n; i++) {` these are `for (int `, `0`, `<`, `n` and `; i++) {`. */
enum { HEAD_OPENING = 1, HEAD_START, HEAD_COMPARISON, HEAD_BOUND, HEAD_REST };

bool head_counts_by_one(const Statement *loop, Counter *counter);
/* Returns NULL where the head is not all on its line, or holds a comment. */
GStrv head_parts(Sources *sources, const Statement *loop, const Counter *counter);
/* The line of a loop that counts up, made to count down; NULL where that cannot be written. */
char *head_reversed(Sources *sources, const Statement *loop);
