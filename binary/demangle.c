/* Turns linker symbols back into the names in the source. */
#include "binary/binary.h"
#include "binary/internal.h"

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

/* The length of an operator's name or of Rust's `->`, whose brackets pair with nothing. */
static size_t operator_length(const char *text)
{
    const char *after = text + strlen("operator");
    if (g_str_has_prefix(text, "->"))
        return strlen("->");
    if (!g_str_has_prefix(text, "operator"))
        return 0;
    return strlen("operator") + (g_str_has_prefix(after, "()") ? 2 : strspn(after, "<>=-"));
}

static const char *skip_brackets(const char *text)
{
    int depth = 0;
    do {
        size_t length = operator_length(text);
        if (length == 0)
            depth += (*text == '<' || *text == '(') - (*text == '>' || *text == ')');
        text += MAX(length, 1);
    } while (*text && depth > 0);
    return text;
}

char *symbol_abbreviate(const char *name)
{
    static const char anonymous[] = "(anonymous namespace)::";
    GString *brief = g_string_new(NULL);
    for (const char *text = name; *text;) {
        size_t length = MAX(operator_length(text), 1);
        /* Rust's `<Type as Trait>::method` starts with a bracket that is no argument list. */
        bool follows_name = text > name && text[-1] != ':' && text[-1] != '<';
        if (g_str_has_prefix(text, anonymous)) {
            text += strlen(anonymous);
        } else if (g_str_has_prefix(text, "[abi:")) {
            text += strcspn(text, "]");
            text += *text == ']';
        } else if ((*text == '<' || *text == '(') && follows_name) {
            text = skip_brackets(text);
            text += g_str_has_prefix(text, " const::") ? strlen(" const") : 0;
        } else {
            g_string_append_len(brief, text, (gssize)length);
            text += length;
        }
    }
    return g_strchomp(g_string_free(brief, FALSE));
}

static char *demangle_plain(const char *name)
{
    char *demangled = cplus_demangle(name, DMGL_AUTO | DMGL_ANSI);
    char *result = demangled ? symbol_abbreviate(demangled) : demangle_fortran(name);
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
