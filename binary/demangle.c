/* Turns linker symbols back into the names in the source. */
#include "binary/binary.h"

#include <libiberty/demangle.h>
#include <stdlib.h>

/* gfortran writes __module_MOD_name; the module's own name starts with a letter. */
static char *demangle_fortran(const char *name)
{
    const char *separator = strstr(name, "_MOD_");
    if (!g_str_has_prefix(name, "__") || !g_ascii_islower(name[2]) || !separator)
        return NULL;
    return g_strdup_printf("%.*s::%s", (int)(separator - name - 2), name + 2,
                           separator + strlen("_MOD_"));
}

static char *demangle_plain(const char *name)
{
    /* Without DMGL_PARAMS: argument lists make names too long for a table. */
    char *demangled = cplus_demangle(name, DMGL_AUTO | DMGL_ANSI);
    char *result = demangled ? g_strdup(demangled) : demangle_fortran(name);
    free(demangled);
    return result ? result : g_strdup(name);
}

char *symbol_demangle(const char *name)
{
    if (!name)
        return NULL;
    const char *stub_suffix = strchrnul(name, '@');
    g_autofree char *symbol = g_strndup(name, (size_t)(stub_suffix - name));
    g_autofree char *demangled = demangle_plain(symbol);
    return g_strconcat(demangled, stub_suffix, NULL);
}
