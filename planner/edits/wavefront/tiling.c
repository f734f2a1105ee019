/* Puts two loops over tiles around a nest, and narrows its own two heads to one tile. */
#include "planner/edits/wavefront/tiling.h"

#include "planner/edits/pragma.h"
#include "planner/edits/wavefront/head.h"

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

/* Leaves `narrowed` NULL where the head cannot be rewritten. */
static Axis axis_of(Sources *sources, const Statement *loop, const Counter *counter, int size)
{
    const char *name = counter->symbol->name;
    Axis axis = {.tile_index = g_strconcat(name, "_tile", NULL)};
    const char *tile = axis.tile_index;
    g_auto(GStrv) parts = head_parts(sources, loop, counter);
    if (!parts || is_taken(sources, loop, tile))
        return axis;
    g_autofree char *test = g_strjoin(" ", parts[HEAD_COMPARISON], parts[HEAD_BOUND], NULL);
    /* With an unsigned index, gcc makes the first tile wait for one before it, for ever. */
    axis.tile_head =
        g_strdup_printf("for (long %s = %s; %s %s; %s %c= %d)", tile, parts[HEAD_START], tile, test,
                        tile, counter->subtracts ? '-' : '+', size);
    axis.narrowed = g_strdup_printf("%s%s = %s; %s %s && %s - %s < %d%s", parts[HEAD_OPENING], name,
                                    tile, name, test, counter->subtracts ? tile : name,
                                    counter->subtracts ? name : tile, size, parts[HEAD_REST]);
    return axis;
}

/* Whether lines that are put below its last one come straight after it. */
static bool ends_plainly(Sources *sources, const Statement *loop)
{
    g_autofree char *line = sources_line(sources, loop->position.file, loop->end_line);
    const char *comment = g_strrstr(line, "/*");
    return loop->ends_line && !g_str_has_suffix(line, "\\") && (!comment || strstr(comment, "*/"));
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
    g_autofree char *pragma = pragma_format(outer->routine->unit->dialect, true, clauses, extras);
    LineEdit edits[] = {
        {outer->position.line, EDIT_REPLACE,
         .text = g_strdup_printf("%s\n%s\n%s {\n#pragma omp ordered depend(sink: %s %c %d, %s)\n%s",
                                 pragma, rows.tile_head, columns.tile_head, rows.tile_index,
                                 nest->counters[0].subtracts ? '+' : '-', tile.rows,
                                 columns.tile_index, rows.narrowed)},
        {inner->position.line, EDIT_REPLACE, .text = g_strdup(columns.narrowed)},
        {outer->end_line, EDIT_BELOW, .text = g_strdup("#pragma omp ordered depend(source)\n}"),
         .indent_line = outer->position.line},
    };
    return line_edits_new(edits, G_N_ELEMENTS(edits));
}
