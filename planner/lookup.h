/* Finds the regions that a user names. */
#pragma once

#include "planner/model/survey.h"

#define LOOKUP_ERROR (lookup_error_quark())
GQuark lookup_error_quark(void);

/* The candidates that FILE:LINE, FUNCTION or FUNCTION@0xADDRESS names, hottest first, in an array
 * that the caller unrefs. A line names the loops that start on it, or else the innermost region
 * that holds it. With `with_loops`, a function brings the loops in its text along. */
GPtrArray *lookup_candidates(const Survey *survey, const char *name, bool with_loops,
                             GError **error);
/* How a site is shown, such as "blur.c:49-58", which lookup_candidates() accepts. The caller frees
 * it. */
char *lookup_location(const Site *site);
