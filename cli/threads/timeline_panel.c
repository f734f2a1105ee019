/* A run has far more slices than a screen has pixels. So each column of a thread's row is a small
 * stacked bar of what the thread did in that time, and equal neighbours are drawn as one. */
#include "cli/threads/timeline_panel.h"

#include "cli/duration.h"
#include "cli/threads/svg.h"

#include <math.h>

enum {
    COLUMNS = 1000,
    LABEL_WIDTH = 150,
    ROW_LIMIT = 48,
    ROW_HEIGHT = 16,
    ROW_PITCH = 19,
    TICKS = 5
};

typedef struct {
    float shares[COLUMNS][ACTIVITY_COUNT];
} TimelineRow;

static int compare_by_work(const void *first, const void *second, void *times)
{
    double a = ((const ThreadTimes *)times)[*(const int *)first].work;
    double b = ((const ThreadTimes *)times)[*(const int *)second].work;
    return (a < b) - (a > b);
}

/* A row for each of the busiest threads, and NULL for the rest. */
static GPtrArray *make_rows(const ThreadRecording *recording)
{
    int count = recording->script->thread_count;
    g_autoptr(GArray) order = g_array_new(FALSE, FALSE, sizeof(int));
    for (int thread = 0; thread < count; thread++)
        g_array_append_val(order, thread);
    g_array_sort_with_data(order, compare_by_work, recording->unlimited->threads);
    GPtrArray *rows = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_set_size(rows, count);
    for (int i = 0; i < MIN(count, ROW_LIMIT); i++)
        rows->pdata[g_array_index(order, int, i)] = g_new0(TimelineRow, 1);
    return rows;
}

static void add_slice(TimelineRow *row, const Slice *slice, double column_seconds)
{
    double start = CLAMP(slice->start / column_seconds, 0, COLUMNS);
    double end = CLAMP(slice->end / column_seconds, 0, COLUMNS);
    for (int column = (int)start; column < end; column++)
        row->shares[column][slice->activity] +=
            (float)(fmin(end, column + 1) - fmax(start, column));
}

/* The height of a column's bar, up to and with an activity. */
static int height_of(const TimelineRow *row, int column, int last_activity)
{
    double share = 0;
    for (int activity = 0; column < COLUMNS && activity <= last_activity; activity++)
        share += row->shares[column][activity];
    return (int)lround(fmin(1, share) * ROW_HEIGHT);
}

/* Each activity is an outline from the row's foot, which those below it then cover. */
static void append_row(GString *markup, const TimelineRow *row, int foot)
{
    for (int activity = ACTIVITY_COUNT - 1; activity >= 0; activity--) {
        svg_append(markup, "<path class='%s' d='M%d %d", activity_name(activity), LABEL_WIDTH,
                   foot);
        for (int column = 0, height = 0; column <= COLUMNS; column++) {
            int next = height_of(row, column, activity);
            if (next != height)
                g_string_append_printf(markup, "H%dV%d", LABEL_WIDTH + column, foot - next);
            height = next;
        }
        g_string_append(markup, "z'/>");
    }
}

static void append_axis(GString *markup, double seconds, int y)
{
    for (int i = 1; i <= TICKS; i++) {
        g_autofree char *time = duration_format(seconds * i / TICKS);
        int x = LABEL_WIDTH + COLUMNS * i / TICKS;
        svg_append(
            markup,
            "<path class='grid' d='M%d %dv14'/><text x='%d' y='%d' text-anchor='end'>%s</text>", x,
            y, x - 4, y + 13, time);
    }
}

void timeline_panel_append(GString *markup, const ThreadRecording *recording)
{
    double seconds = fmax(recording->script->seconds, 1e-6);
    g_autoptr(GPtrArray) rows = make_rows(recording);
    g_autoptr(GArray) slices = thread_recording_timeline(recording, 0);
    for (guint i = 0; i < slices->len; i++) {
        const Slice *slice = &g_array_index(slices, Slice, i);
        if (rows->pdata[slice->thread])
            add_slice(rows->pdata[slice->thread], slice, seconds / COLUMNS);
    }
    g_string_append(markup, "<p>");
    for (Activity activity = 0; activity < ACTIVITY_COUNT; activity++)
        svg_append(markup, "<span class='badge %s'>%s</span> ", activity_name(activity),
                   activity_name(activity));
    svg_append(markup, "</p><svg viewBox='0 0 %d %u' role='img' aria-label='Thread timeline'>",
               LABEL_WIDTH + COLUMNS + 1, MIN(rows->len, ROW_LIMIT) * ROW_PITCH + 20);
    int foot = 0;
    for (guint i = 0; i < rows->len; i++) {
        const TracedThread *thread = &g_array_index(recording->trace->threads, TracedThread, i);
        if (!rows->pdata[i])
            continue;
        foot += ROW_PITCH;
        svg_append(markup, "<text y='%d'>%d %s</text>", foot - 4, thread->tid,
                   thread->name ? thread->name : "");
        append_row(markup, rows->pdata[i], foot);
    }
    append_axis(markup, seconds, foot + 2);
    svg_append(markup,
               "</svg><p class='muted'>%s%s<code>kremperf threads --perfetto FILE</code> gives a "
               "timeline to zoom into.</p>",
               rows->len > ROW_LIMIT ? "These are the busiest threads. " : "",
               recording->trace->windows->len > 1
                   ? "The gaps are parts of a long run that were not kept. "
                   : "");
}
