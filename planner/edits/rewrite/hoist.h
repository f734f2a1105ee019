/* Moves the work out of a statement such as `results.push_back(solve(i))`, so that only the rest
 * has to wait for its turn. */
#pragma once

#include "planner/edits/rewrite/draft.h"

/* Whether an Expression is a call that may be moved. */
typedef bool HoistTest(const Expression *call, const void *context);

/* The outermost calls that pass the test, that the statement always makes, and whose values can
 * be kept in a variable. The caller unrefs the array. */
GPtrArray *hoist_find(const Draft *draft, const Statement *statement, HoistTest *test,
                      const void *context);
bool hoist_holds(const GPtrArray *calls, const Expression *part);
/* Puts a variable in place of each call, and returns their declarations, each ending its line. */
char *hoist_write(Draft *draft, const GPtrArray *calls);
