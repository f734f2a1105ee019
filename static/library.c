/* What the routines of the run-time libraries do. */
#include "static/library.h"

#include <string.h>

const Routine *library_routine(const char *symbol)
{
    static const Routine routines[] = {
        {.name = "abort", .kind = ROUTINE_NO_RETURN},
        {.name = "exit", .kind = ROUTINE_NO_RETURN},
        {.name = "__assert_fail", .kind = ROUTINE_NO_RETURN},
        {.name = "__stack_chk_fail", .kind = ROUTINE_NO_RETURN},
    };
    for (size_t index = 0; index < sizeof routines / sizeof *routines; index++)
        if (strcmp(routines[index].name, symbol) == 0)
            return &routines[index];
    return NULL;
}
