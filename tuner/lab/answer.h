/* What a program prints, less what differs between its serial runs. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct Answer Answer;

Answer *answer_new(GBytes *output);
void answer_free(Answer *answer);

/* Takes the output of another serial run. Where that has other lines, all between the first and the
 * last difference is left out, or with `needs_same_lines` nothing is. */
void answer_learn(Answer *answer, GBytes *output, bool needs_same_lines);
/* Whether serial runs differ in every number, or every line, so that nothing can be compared. */
bool answer_is_void(const Answer *answer);
/* NULL where they agree but for rounding; otherwise a clause, which the caller frees. */
char *answer_difference(const Answer *answer, GBytes *output);
