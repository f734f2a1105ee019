/* Steps come in segments of like size. Past a limit, of the two neighbours that are shortest and
 * most alike, one is dropped and the other stands for both. A phase with few steps makes a long
 * segment unlike its neighbours, so it stays; so do the start and the end of the run. */
#include "fuse/threads/step_log.h"

#include <math.h>

enum { SEGMENT_STEPS = 1 << 14, SEGMENT_LIMIT = 16 };

typedef struct {
    GArray *steps;
    uint32_t first_number;
    double start, end;
    double work;
    double represented; /* its own wall time, and that of the segments dropped for it */
} Segment;

struct StepLog {
    GArray *segments; /* those that have ended */
    Segment current;
};

static Segment begin_segment(uint32_t first_number, double time)
{
    GArray *steps = g_array_new(FALSE, FALSE, sizeof(TraceStep));
    return (Segment){.steps = steps, .first_number = first_number, .start = time};
}

static void clear_segment(void *segment)
{
    g_array_unref(((Segment *)segment)->steps);
}

StepLog *step_log_new(void)
{
    StepLog *log = g_new(StepLog, 1);
    log->segments = g_array_new(FALSE, FALSE, sizeof(Segment));
    g_array_set_clear_func(log->segments, clear_segment);
    log->current = begin_segment(1, 0);
    return log;
}

void step_log_free(StepLog *log)
{
    g_array_unref(log->segments);
    clear_segment(&log->current);
    g_free(log);
}

uint32_t step_log_add(StepLog *log, const TraceStep *step)
{
    g_array_append_vals(log->current.steps, step, 1);
    return log->current.first_number + log->current.steps->len - 1;
}

TraceStep *step_log_recent(StepLog *log, uint32_t number)
{
    uint32_t index = number - log->current.first_number;
    return index < log->current.steps->len ? &g_array_index(log->current.steps, TraceStep, index)
                                           : NULL;
}

bool step_log_is_segment_full(const StepLog *log)
{
    return log->current.steps->len >= SEGMENT_STEPS;
}

static double length_of(const Segment *segment)
{
    return fmax(segment->end - segment->start, 1e-9);
}

static double merging_cost(const Segment *first, const Segment *second)
{
    double pace = log((first->steps->len + 1) / length_of(first) /
                      ((second->steps->len + 1) / length_of(second)));
    double load = first->work / length_of(first) - second->work / length_of(second);
    return (first->represented + second->represented) * (0.1 + fabs(pace) + fabs(load));
}

static void drop_one_segment(GArray *list)
{
    Segment *segments = (Segment *)list->data;
    guint best = 1;
    for (guint i = 2; i + 2 < list->len; i++)
        if (merging_cost(&segments[i], &segments[i + 1]) <
            merging_cost(&segments[best], &segments[best + 1]))
            best = i;
    bool keeps_first = segments[best].represented >= segments[best + 1].represented;
    guint kept = keeps_first ? best : best + 1, dropped = keeps_first ? best + 1 : best;
    segments[kept].represented += segments[dropped].represented;
    g_array_remove_index(list, dropped);
}

void step_log_end_segment(StepLog *log, double time)
{
    Segment *segment = &log->current;
    segment->end = fmax(time, segment->start);
    segment->represented = length_of(segment);
    for (guint i = 0; i < segment->steps->len; i++)
        segment->work += g_array_index(segment->steps, TraceStep, i).work;
    g_array_append_vals(log->segments, segment, 1);
    *segment = begin_segment(segment->first_number + segment->steps->len, segment->end);
    if (log->segments->len > SEGMENT_LIMIT)
        drop_one_segment(log->segments);
}

static bool continues(const Window *window, const Window *next)
{
    return window->weight == 1 && next->weight == 1 &&
           (uint32_t)(window->first_number + window->step_count) == next->first_number;
}

void step_log_finish(StepLog *log, ThreadTrace *trace)
{
    GArray *windows = trace->windows;
    while (log->segments->len > 0) {
        const Segment *segment = (const Segment *)log->segments->data;
        Window window = {segment->first_number, (int)segment->steps->len, segment->start,
                         segment->end, segment->represented / length_of(segment)};
        Window *last = windows->len ? &g_array_index(windows, Window, windows->len - 1) : NULL;
        if (last && continues(last, &window)) {
            last->step_count += window.step_count;
            last->end = window.end;
        } else {
            g_array_append_val(windows, window);
        }
        g_array_append_vals(trace->steps, segment->steps->data, segment->steps->len);
        g_array_remove_index(log->segments, 0);
    }
}
