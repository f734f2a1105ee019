#include "planner/edits/tuning/extent.h"

#include "planner/edits/wavefront/head.h"

#include <math.h>

static char *bracketed(const char *text)
{
    g_autofree char *bare = g_strstrip(g_strdup(text));
    bool is_word = g_regex_match_simple("^(\\w|\\.|->|\\(\\))+$", bare, G_REGEX_RAW, 0);
    return is_word ? g_steal_pointer(&bare) : g_strdup_printf("(%s)", bare);
}

static char *difference(const char *high, const char *low)
{
    g_autofree char *left = bracketed(high), *right = bracketed(low);
    return g_ascii_isdigit(*right) ? g_steal_pointer(&left)
                                   : g_strdup_printf("%s - %s", left, right);
}

static char *extent_in_fortran(Sources *sources, const Statement *loop)
{
    g_autofree char *line = sources_line(sources, loop->position.file, loop->position.line);
    g_autoptr(GRegex) regex = g_regex_new("\\bdo\\b[^=]*=([-+*\\w ]+),([-+*\\w ]+)(!.*)?$",
                                          G_REGEX_RAW | G_REGEX_CASELESS, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(regex, line, 0, &match))
        return NULL;
    g_auto(GStrv) parts = g_match_info_fetch_all(match);
    return difference(parts[2], parts[1]);
}

char *extent_of_loop(Sources *sources, const Statement *loop)
{
    if (!isnan(counter_constant_trips(loop)))
        return NULL;
    if (dialect_is_fortran(loop->routine->unit->dialect))
        return extent_in_fortran(sources, loop);
    Counter counter;
    g_auto(GStrv) parts =
        head_counts_by_one(loop, &counter) ? head_parts(sources, loop, &counter) : NULL;
    if (!parts)
        return NULL;
    return counter.subtracts ? difference(parts[HEAD_START], parts[HEAD_BOUND])
                             : difference(parts[HEAD_BOUND], parts[HEAD_START]);
}
