/* Fills in the codes of an output file's name. */
#include "cli/output_path.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

char *output_path_expand(const char *pattern, pid_t pid)
{
    GString *path = g_string_new("");
    for (const char *next = pattern; *next; next++) {
        bool is_code = next[0] == '%' && next[1] && strchr("ph%", next[1]);
        next += is_code;
        if (is_code && *next == 'p')
            g_string_append_printf(path, "%d", pid);
        else if (is_code && *next == 'h')
            g_string_append(path, g_get_host_name());
        else
            g_string_append_c(path, *next);
    }
    return g_string_free(path, false);
}
