/* Expands the preprocessor's macros in Fortran. Conditionals are not evaluated, so a macro is
 * followed only where it has no parameters and its definitions agree, or are all numbers. */
#include "planner/source/fortran/macro.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

enum { MAX_EXPANSIONS_PER_LINE = 200 };

struct FortranMacros {
    GHashTable *bodies; /* name -> its text, or NULL where that is in doubt */
    GRegex *definition;
    int conditionals; /* that are open */
    int expansions;   /* in this line */
    bool is_imposing;
    const char *imposed; /* the name that the command line defines, interned; or NULL */
};

FortranMacros *fortran_macros_new(void)
{
    FortranMacros *macros = g_new0(FortranMacros, 1);
    macros->bodies = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    macros->definition =
        g_regex_new("^#\\s*(\\w+)\\s*(\\w*)(\\(?)\\s*(.*?)\\s*(?:/\\*.*)?$", G_REGEX_RAW, 0, NULL);
    return macros;
}

void fortran_macros_free(FortranMacros *macros)
{
    g_hash_table_unref(macros->bodies);
    g_regex_unref(macros->definition);
    g_free(macros);
}

static bool is_number(const char *text)
{
    return text && *text && !text[strspn(text, "0123456789.deDE")] && !g_ascii_isalpha(*text);
}

static void define(FortranMacros *macros, const char *name, const char *body, bool has_parameters)
{
    gpointer earlier = NULL;
    if (macros->conditionals > 0 && g_strcmp0(name, macros->imposed) == 0)
        return;
    if (macros->is_imposing)
        macros->imposed = g_intern_string(name);
    bool has_rival = g_hash_table_lookup_extended(macros->bodies, name, NULL, &earlier) &&
                     macros->conditionals > 0 && g_strcmp0(earlier, body) != 0 &&
                     !(is_number(earlier) && is_number(body));
    bool is_known = !has_parameters && !has_rival && !g_str_has_suffix(body, "\\");
    g_hash_table_insert(macros->bodies, g_strdup(name), is_known ? g_strdup(body) : NULL);
}

void fortran_macros_obey(FortranMacros *macros, const char *line)
{
    enum { DIRECTIVE = 1, NAME, BRACKET, BODY };
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(macros->definition, line, 0, &match))
        return;
    g_auto(GStrv) parts = g_match_info_fetch_all(match);
    macros->conditionals +=
        g_str_has_prefix(parts[DIRECTIVE], "if") - (strcmp(parts[DIRECTIVE], "endif") == 0);
    if (strcmp(parts[DIRECTIVE], "define") == 0)
        define(macros, parts[NAME], parts[BODY], *parts[BRACKET]);
    else if (strcmp(parts[DIRECTIVE], "undef") == 0 && macros->conditionals <= 0)
        g_hash_table_remove(macros->bodies, parts[NAME]);
}

void fortran_macros_impose(FortranMacros *macros, const char *line)
{
    macros->is_imposing = true;
    fortran_macros_obey(macros, line);
    macros->is_imposing = false;
}

static size_t piece_length(const char *at)
{
    const char *closing = *at == '"' || *at == '\'' ? strchr(at + 1, *at) : NULL;
    size_t length = 0;
    while (g_ascii_isalnum(at[length]) || at[length] == '_')
        length++;
    return closing ? (size_t)(closing + 1 - at) : MAX(length, 1);
}

static void append_expanded(FortranMacros *macros, const char *text, GString *out)
{
    for (size_t length = 0; *text; text += length) {
        length = piece_length(text);
        g_autofree char *piece = g_strndup(text, length);
        gpointer body = NULL;
        if (!g_hash_table_lookup_extended(macros->bodies, piece, NULL, &body))
            g_string_append(out, piece);
        else if (body && ++macros->expansions <= MAX_EXPANSIONS_PER_LINE)
            append_expanded(macros, body, out);
        else
            g_string_append_printf(out, "?%s", piece);
    }
}

char *fortran_macros_expand(FortranMacros *macros, const char *line)
{
    if (!g_hash_table_size(macros->bodies))
        return g_strdup(line);
    GString *out = g_string_new(NULL);
    macros->expansions = 0;
    append_expanded(macros, line, out);
    return g_string_free(out, FALSE);
}
