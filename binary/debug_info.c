/* Source positions and variables from DWARF. */
#include "binary/internal.h"

void debug_info_free(DebugInfo *debug)
{
    g_free(debug);
}
