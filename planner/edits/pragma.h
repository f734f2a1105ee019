/* Spells a parallel loop's directive. */
#pragma once

#include "planner/edits/sharing/sharing.h"

/* `extras` holds whole clauses, such as a schedule, and ends with NULL. The caller frees it. */
char *pragma_format(Dialect dialect, bool opens_region, const GArray *clauses,
                    const char *const *extras);
/* Likewise for a region by itself. Each of `clauses` follows a space. */
char *pragma_format_region(Dialect dialect, const char *clauses);

typedef struct {
    const char *added;    /* whole clauses, or NULL */
    const char *schedule; /* that takes the place of its own: "" for none; or NULL */
    bool leaves_region;   /* it is to stand inside one that is opened elsewhere */
} Amendment;

/* A copy of some lines, with each directive that opens a region amended. */
char *pragma_amend(const char *text, bool is_fixed_form, const Amendment *amendment);
/* A word of OpenMP's in a directive that the source defines as a macro, interned; or NULL. */
const char *pragma_defined_word(const Sources *sources, const char *text);
