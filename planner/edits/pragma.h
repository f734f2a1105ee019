/* Spells a parallel loop's directive. */
#pragma once

#include "planner/edits/sharing/sharing.h"

/* `extras` holds whole clauses, such as a schedule, and ends with NULL. The caller frees it. */
char *pragma_format(Dialect dialect, bool opens_region, const GArray *clauses,
                    const char *const *extras);
/* Likewise for a region by itself. Each of `clauses` follows a space. */
char *pragma_format_region(Dialect dialect, const char *clauses);
/* A word of OpenMP's in a directive that the source defines as a macro, interned; or NULL. */
const char *pragma_defined_word(const Sources *sources, const char *text);
