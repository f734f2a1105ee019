/* Matches names as users type them against files, lines and functions. */
#include "planner/lookup.h"

#include <string.h>

enum { SUGGESTIONS = 3 };

G_DEFINE_QUARK(kremperf - lookup - error, lookup_error)

char *lookup_location(const Site *site)
{
    const char *function = site->function ? site->function : "";
    if (!site->file || !site->line) {
        if (site->kind != REGION_LOOP)
            return g_strdup(function);
        /* A function without a symbol goes by its image and address; its loops need only the image.
         */
        const char *offset = strstr(function, "+0x");
        int length = (int)(offset ? (size_t)(offset - function) : strlen(function));
        return g_strdup_printf("%.*s@0x%" G_GINT64_MODIFIER "x", length, function, site->address);
    }
    g_autofree char *name = g_path_get_basename(site->file);
    if (site->end_line > site->line)
        return g_strdup_printf("%s:%d-%d", name, site->line, site->end_line);
    return g_strdup_printf("%s:%d", name, site->line);
}

/* Whether `name` is all of `text`, or its last parts. */
static bool ends_with_parts(const char *text, const char *name, const char *separator)
{
    if (!text || !g_str_has_suffix(text, name))
        return false;
    size_t before = strlen(text) - strlen(name), length = strlen(separator);
    return before == 0 ||
           (before >= length && strncmp(text + before - length, separator, length) == 0);
}

/* A C++ function may be named without its namespaces, parameters or template arguments. */
static bool function_matches(const char *function, const char *name)
{
    if (!function)
        return false;
    g_autoptr(GString) bare = g_string_new(NULL);
    int depth = 0;
    for (const char *letter = function; *letter; letter++) {
        depth += *letter == '(' || *letter == '<';
        if (depth == 0)
            g_string_append_c(bare, *letter);
        depth -= depth > 0 && (*letter == ')' || *letter == '>');
    }
    if (g_str_has_suffix(bare->str, " const"))
        g_string_truncate(bare, bare->len - strlen(" const"));
    return ends_with_parts(function, name, "::") || ends_with_parts(bare->str, name, "::");
}

static void match_function(const Survey *survey, const char *name, bool with_loops,
                           GPtrArray *found)
{
    for (guint i = 0; i < survey->candidates->len; i++) {
        Candidate *candidate = g_ptr_array_index(survey->candidates, i);
        const Site *site = &candidate->region->site;
        g_autofree char *location = site->line ? NULL : lookup_location(site);
        if (g_strcmp0(location, name) == 0 || ((site->kind == REGION_FUNCTION || with_loops) &&
                                               function_matches(site->function, name)))
            g_ptr_array_add(found, candidate);
    }
}

/* Larger is closer; negative where the site does not hold the line. */
static gint64 closeness(const Site *site, const char *file, int line)
{
    if (!ends_with_parts(site->file, file, "/") || line < site->line ||
        line > MAX(site->line, site->end_line))
        return -1;
    return 2 * (gint64)site->line + (site->kind == REGION_LOOP);
}

static void match_line(const Survey *survey, const char *file, int line, GPtrArray *found)
{
    gint64 best = 0;
    for (guint i = 0; i < survey->candidates->len; i++) {
        Candidate *candidate = g_ptr_array_index(survey->candidates, i);
        gint64 rank = closeness(&candidate->region->site, file, line);
        if (rank > best)
            g_ptr_array_set_size(found, 0);
        if (rank >= best)
            g_ptr_array_add(found, candidate);
        best = MAX(best, rank);
    }
}

static void fail_not_found(const Survey *survey, const char *name, GError **error)
{
    g_autoptr(GString) examples = g_string_new(NULL);
    int listed = 0;
    for (guint i = 0; i < survey->candidates->len && listed < SUGGESTIONS; i++) {
        const Site *site =
            &((const Candidate *)g_ptr_array_index(survey->candidates, i))->region->site;
        if (site->kind != REGION_LOOP)
            continue;
        g_autofree char *location = lookup_location(site);
        g_string_append_printf(examples, "%s%s", listed++ ? ", " : ", such as ", location);
    }
    g_set_error(error, LOOKUP_ERROR, 0, "no sampled region is '%s'; `kremperf report` lists them%s",
                name, examples->str);
}

GPtrArray *lookup_candidates(const Survey *survey, const char *name, bool with_loops,
                             GError **error)
{
    g_autoptr(GPtrArray) found = g_ptr_array_new();
    g_auto(GStrv) parts =
        g_regex_split_simple("^(?:\\.\\.?/)*(.+):(\\d{1,9})(?:-\\d+)?$", name, G_REGEX_RAW, 0);
    if (g_strv_length(parts) > 2)
        match_line(survey, parts[1], (int)g_ascii_strtoll(parts[2], NULL, 10), found);
    else if (*name)
        match_function(survey, name, with_loops, found);
    if (found->len)
        return g_steal_pointer(&found);
    fail_not_found(survey, name, error);
    return NULL;
}
