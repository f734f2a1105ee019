/* Recognises the statements that fold a value into a variable, in their many spellings, and the
 * counter of a loop. */
#pragma once

#include "planner/source/syntax.h"

enum { UPDATE_MAX_TERMS = 32 };

/* `target = target OPERATION terms`. */
typedef struct {
    const Expression *target;
    const Expression *assignment; /* NULL where a branch makes the update */
    const char *operation;        /* as a C reduction clause spells it */
    const Expression *terms[UPDATE_MAX_TERMS];
    int term_count;
    bool subtracts; /* its first term */
    bool takes_nan; /* a minimum or maximum that takes the new value where the two are unordered */
} Update;

bool update_of_assignment(const Expression *assignment, Update *update);
/* Takes `if (x < least) least = x` and the like. */
bool update_of_branch(const Statement *branch, Update *update);

/* `for (symbol = start; symbol COMPARISON bound; symbol += step)`. */
typedef struct {
    const Symbol *symbol;
    const Expression *start, *bound, *step;
    const char *comparison;
    bool subtracts;
} Counter;

typedef enum { COUNTER_FOUND, COUNTER_BAD_START, COUNTER_BAD_TEST, COUNTER_BAD_STEP } CounterMatch;

CounterMatch counter_of_loop(const Statement *loop, Counter *counter);
/* Whether the text shows that its body runs at least once. */
bool loop_surely_runs(const Statement *loop);
/* How often a counted loop runs, give or take one; NAN where only the running program knows. */
double counter_constant_trips(const Statement *loop);
