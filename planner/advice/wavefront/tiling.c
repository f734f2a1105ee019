/* Puts two loops over tiles around a nest, and narrows its own two heads to one tile. */
#include "planner/advice/wavefront/tiling.h"

#include "planner/advice/pragma.h"

#include <string.h>

typedef struct {
    char *tile_index;
    char *tile_head; /* of the loop over tiles */
    char *narrowed;  /* the loop's own line */
} Axis;

static void axis_clear(Axis *axis)
{
    g_free(axis->tile_index);
    g_free(axis->tile_head);
    g_free(axis->narrowed);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Axis, axis_clear)

static bool is_taken(Sources *sources, const Statement *loop, const char *name)
{
    g_autoptr(GPtrArray) routines =
        sources_routines_with(sources, loop->routine->unit, g_intern_string(name));
    return routines->len > 0;
}

/* Leaves `narrowed` NULL where the head is not all on its line, or holds a comment. */
static Axis axis_of(Sources *sources, const Statement *loop, const Counter *counter, int size)
{
    enum { OPENING = 1, TYPE, START, TEST, REST };
    const char *name = counter->symbol->name;
    Axis axis = {.tile_index = g_strconcat(name, "_tile", NULL)};
    g_autofree char *line = sources_line(sources, loop->position.file, loop->position.line);
    g_autofree char *pattern = g_strdup_printf(
        "^(?![^;]*(?:;[^;]*)?/[*/])\\s*(for\\s*\\(\\s*)([\\w:\\s]*)\\b\\Q%s\\E\\s*=\\s*([^;]+);"
        "\\s*\\Q%s\\E(\\s*[<>][^;]+)(;.*)$",
        name, name);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!regex || !g_regex_match(regex, line, 0, &match) ||
        is_taken(sources, loop, axis.tile_index))
        return axis;
    g_auto(GStrv) parts = g_match_info_fetch_all(match);
    const char *tile = axis.tile_index;
    /* With an unsigned index, gcc makes the first tile wait for one before it, for ever. */
    axis.tile_head = g_strdup_printf("for (long %s = %s; %s%s; %s %c= %d)", tile, parts[START],
                                     tile, parts[TEST], tile, counter->subtracts ? '-' : '+', size);
    axis.narrowed =
        g_strdup_printf("%s%s%s = %s; %s%s && %s - %s < %d%s", parts[OPENING], parts[TYPE], name,
                        tile, name, parts[TEST], counter->subtracts ? tile : name,
                        counter->subtracts ? name : tile, size, parts[REST]);
    return axis;
}

/* Whether lines that are put below its last one come straight after it. */
static bool ends_plainly(Sources *sources, const Statement *loop)
{
    g_autofree char *line = sources_line(sources, loop->position.file, loop->end_line);
    const char *comment = g_strrstr(line, "/*");
    return loop->ends_line && !g_str_has_suffix(line, "\\") && (!comment || strstr(comment, "*/"));
}

static void edit_clear(gpointer edit)
{
    g_free(((LineEdit *)edit)->text);
}

GArray *tiling_edits(Sources *sources, const Nest *nest, const GArray *clauses, Tile tile)
{
    const Statement *outer = nest->loops[0], *inner = nest->loops[1];
    g_auto(Axis) rows = axis_of(sources, outer, &nest->counters[0], tile.rows);
    g_auto(Axis) columns = axis_of(sources, inner, &nest->counters[1], tile.columns);
    if (!rows.narrowed || !columns.narrowed || inner->position.file != outer->position.file ||
        inner->position.line == outer->position.line || !ends_plainly(sources, outer))
        return NULL;
    /* One thread takes a whole row of tiles, so a tile need wait only for the one above. */
    const char *extras[] = {"ordered(2)", "schedule(static,1)", NULL};
    g_autofree char *pragma = pragma_format(outer->routine->unit->dialect, clauses, extras);
    LineEdit edits[] = {
        {outer->position.line, EDIT_REPLACE,
         g_strdup_printf("%s\n%s\n%s {\n#pragma omp ordered depend(sink: %s %c %d, %s)\n%s", pragma,
                         rows.tile_head, columns.tile_head, rows.tile_index,
                         nest->counters[0].subtracts ? '+' : '-', tile.rows, columns.tile_index,
                         rows.narrowed)},
        {inner->position.line, EDIT_REPLACE, g_strdup(columns.narrowed)},
        {outer->end_line, EDIT_BELOW, g_strdup("#pragma omp ordered depend(source)\n}")},
    };
    GArray *list = g_array_new(FALSE, FALSE, sizeof(LineEdit));
    g_array_set_clear_func(list, edit_clear);
    return g_array_append_vals(list, edits, G_N_ELEMENTS(edits));
}
