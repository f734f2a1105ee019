/* `kremperf threads` for people. */
#include "cli/duration.h"
#include "cli/layout.h"
#include "cli/threads/view.h"

#include <math.h>

enum { CHARGE_ROWS = 3, THREAD_ROWS = 12, BAR_WIDTH = 20 };

static void time_cell(Layout *layout, double seconds)
{
    g_autofree char *text = duration_format(seconds);
    layout_cell(layout, STYLE_PLAIN, "%s", seconds > 0 ? text : "-");
}

static void print_summary(const ThreadsView *view)
{
    const ThreadRecording *recording = view->recording;
    const LostCycles *cycles = view->cycles;
    g_autofree char *recorded = duration_format(recording->script->seconds);
    g_autofree char *predicted = duration_format(cycles->seconds);
    layout_line(0, STYLE_DIM, "Recorded on %d %s: %s, %d %s.", recording->cores,
                recording->cores == 1 ? "core" : "cores", recorded, recording->script->thread_count,
                recording->script->thread_count == 1 ? "thread" : "threads");
    layout_line(0, STYLE_BOLD, "On %d %s: %s, with %.2f of them doing useful work.", cycles->cores,
                cycles->cores == 1 ? "core" : "cores", predicted, cycles->useful * cycles->cores);
}

static void add_share_row(Layout *layout, const char *name, double share, Style style)
{
    layout_cell(layout, STYLE_PLAIN, "%s", name);
    if (isnan(share))
        layout_cell(layout, STYLE_DIM, "?");
    else
        layout_cell(layout, STYLE_BOLD, "%.1f%%", 100 * share);
    g_autofree char *bar =
        g_strnfill(isnan(share) ? 0 : lround(CLAMP(share, 0, 1) * BAR_WIDTH), '#');
    layout_cell(layout, style, "%s", bar);
}

static void print_lost_cycles(const LostCycles *cycles)
{
    Layout *layout = layout_new("lrl");
    layout_header(layout, "cores x time|share|");
    add_share_row(layout, "useful work", cycles->useful, STYLE_GREEN);
    for (Loss loss = 0; loss < LOSS_COUNT; loss++) {
        add_share_row(layout, loss_name(loss), cycles->lost[loss], STYLE_RED);
        for (guint i = 0; i < MIN(cycles->charges[loss]->len, CHARGE_ROWS); i++) {
            const Charge *charge = &g_array_index(cycles->charges[loss], Charge, i);
            if (charge->amount < THREADS_LEAST_SHARE)
                break;
            g_autofree char *place = place_describe(&charge->place);
            layout_cell(layout, STYLE_PLAIN, "%s", "");
            layout_cell(layout, STYLE_DIM, "%.1f%%", 100 * charge->amount);
            layout_cell(layout, STYLE_PLAIN, "%s", place);
        }
    }
    putchar('\n');
    layout_print(layout, 0);
}

static void print_curve(const Prospects *prospects)
{
    if (prospects->curve->len == 0)
        return;
    double serial = g_array_index(prospects->curve, CurvePoint, 0).seconds;
    Layout *layout = layout_new("rrr");
    layout_header(layout, "cores|time|speedup");
    for (guint i = 0; i < prospects->curve->len; i++) {
        const CurvePoint *point = &g_array_index(prospects->curve, CurvePoint, i);
        layout_cell(layout, STYLE_PLAIN, "%d", point->cores);
        time_cell(layout, point->seconds);
        layout_cell(layout, STYLE_PLAIN, "%.2fx", serial / point->seconds);
    }
    layout_cell(layout, STYLE_PLAIN, "unlimited");
    time_cell(layout, prospects->unlimited_seconds);
    layout_cell(layout, STYLE_PLAIN, "%.2fx", serial / prospects->unlimited_seconds);
    putchar('\n');
    layout_print(layout, 0);
}

static void print_critical_path(const ThreadsView *view)
{
    const GArray *path = view->prospects->critical_path;
    if (path->len == 0)
        return;
    Layout *layout = layout_new("rrl");
    layout_header(layout, "critical path|run if 2x faster|region");
    for (guint i = 0; i < path->len; i++) {
        const CriticalRegion *critical = &g_array_index(path, CriticalRegion, i);
        g_autofree char *place = place_describe(&critical->place);
        layout_cell(layout, STYLE_PLAIN, "%.1f%%", 100 * critical->path_share);
        time_cell(layout, critical->seconds_if_halved);
        layout_cell(layout, STYLE_PLAIN, "%s", place);
    }
    putchar('\n');
    layout_print(layout, 0);
}

static int compare_by_work(const void *first, const void *second)
{
    const ThreadTimes *a = *(ThreadTimes *const *)first, *b = *(ThreadTimes *const *)second;
    return (a->work < b->work) - (a->work > b->work);
}

static void print_threads(const ThreadsView *view)
{
    const GArray *threads = view->recording->trace->threads;
    ThreadTimes *all = view->cycles->run->threads;
    g_autoptr(GPtrArray) busiest = g_ptr_array_new();
    for (guint i = 0; i < threads->len; i++)
        g_ptr_array_add(busiest, &all[i]);
    g_ptr_array_sort(busiest, compare_by_work);

    Layout *layout = layout_new("rlrrrr");
    layout_header(layout, "thread|name|busy|on locks|waiting|asleep");
    for (guint i = 0; i < MIN(threads->len, THREAD_ROWS); i++) {
        const ThreadTimes *times = busiest->pdata[i];
        const TracedThread *thread = &g_array_index(threads, TracedThread, times - all);
        layout_cell(layout, STYLE_PLAIN, "%d", thread->tid);
        layout_cell(layout, STYLE_PLAIN, "%s", thread->name ? thread->name : "");
        time_cell(layout, times->work);
        for (Activity activity = ACTIVITY_LOCK; activity < ACTIVITY_COUNT; activity++)
            time_cell(layout, times->seconds[activity]);
    }
    putchar('\n');
    layout_print(layout, 0);
    if (threads->len > THREAD_ROWS)
        layout_line(0, STYLE_DIM, "Left out: %u with less work. --json lists them all.",
                    threads->len - THREAD_ROWS);
    if (threads->len > 1 && !isnan(view->prospects->balance))
        layout_line(0, STYLE_PLAIN,
                    "Balance: the average worker does %.0f%% of the busiest one's work.",
                    100 * view->prospects->balance);
}

void threads_view_print(const ThreadsView *view)
{
    print_summary(view);
    if (view->what_if.region) {
        g_autofree char *time = duration_format(view->what_if.seconds);
        layout_line(0, STYLE_BOLD, "With %s %gx as fast: %s.", view->what_if.region,
                    view->what_if.factor, time);
    }
    print_lost_cycles(view->cycles);
    print_curve(view->prospects);
    print_critical_path(view);
    print_threads(view);
    for (guint i = 0; i < view->prospects->notes->len; i++) {
        putchar('\n');
        layout_paragraph(0, STYLE_DIM, "%s", (const char *)view->prospects->notes->pdata[i]);
    }
}
