/* Steps come in chapters of like size. Past a limit, of the two neighbours that are shortest and
 * most alike, one is dropped and the other stands for both. A phase with few steps makes a long
 * chapter unlike its neighbours, so it stays; so do the start and the end of the run. */
#include "fuse/threads/step_log.h"

#include <math.h>

enum { CHAPTER_STEPS = 1 << 14, CHAPTER_LIMIT = 16 };

typedef struct {
    GArray *steps;
    uint32_t first_number;
    double start, end;
    double work;
    double represented; /* its own wall time, and that of the chapters dropped for it */
} Chapter;

struct StepLog {
    GArray *chapters; /* those that have ended */
    Chapter current;
};

static Chapter begin_chapter(uint32_t first_number, double time)
{
    GArray *steps = g_array_new(FALSE, FALSE, sizeof(TraceStep));
    return (Chapter){.steps = steps, .first_number = first_number, .start = time};
}

static void clear_chapter(void *chapter)
{
    g_array_unref(((Chapter *)chapter)->steps);
}

StepLog *step_log_new(void)
{
    StepLog *log = g_new(StepLog, 1);
    log->chapters = g_array_new(FALSE, FALSE, sizeof(Chapter));
    g_array_set_clear_func(log->chapters, clear_chapter);
    log->current = begin_chapter(1, 0);
    return log;
}

void step_log_free(StepLog *log)
{
    g_array_unref(log->chapters);
    clear_chapter(&log->current);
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

bool step_log_is_chapter_full(const StepLog *log)
{
    return log->current.steps->len >= CHAPTER_STEPS;
}

static double length_of(const Chapter *chapter)
{
    return fmax(chapter->end - chapter->start, 1e-9);
}

static double merging_cost(const Chapter *first, const Chapter *second)
{
    double pace = log((first->steps->len + 1) / length_of(first) /
                      ((second->steps->len + 1) / length_of(second)));
    double load = first->work / length_of(first) - second->work / length_of(second);
    return (first->represented + second->represented) * (0.1 + fabs(pace) + fabs(load));
}

static void drop_one_chapter(GArray *list)
{
    Chapter *chapters = (Chapter *)list->data;
    guint best = 1;
    for (guint i = 2; i + 2 < list->len; i++)
        if (merging_cost(&chapters[i], &chapters[i + 1]) <
            merging_cost(&chapters[best], &chapters[best + 1]))
            best = i;
    bool keeps_first = chapters[best].represented >= chapters[best + 1].represented;
    guint kept = keeps_first ? best : best + 1, dropped = keeps_first ? best + 1 : best;
    chapters[kept].represented += chapters[dropped].represented;
    g_array_remove_index(list, dropped);
}

void step_log_end_chapter(StepLog *log, double time)
{
    Chapter *chapter = &log->current;
    chapter->end = fmax(time, chapter->start);
    chapter->represented = length_of(chapter);
    for (guint i = 0; i < chapter->steps->len; i++)
        chapter->work += g_array_index(chapter->steps, TraceStep, i).work;
    g_array_append_vals(log->chapters, chapter, 1);
    *chapter = begin_chapter(chapter->first_number + chapter->steps->len, chapter->end);
    if (log->chapters->len > CHAPTER_LIMIT)
        drop_one_chapter(log->chapters);
}

static bool continues(const Window *window, const Window *next)
{
    return window->weight == 1 && next->weight == 1 &&
           (uint32_t)(window->first_number + window->step_count) == next->first_number;
}

void step_log_finish(StepLog *log, ThreadTrace *trace)
{
    GArray *windows = trace->windows;
    while (log->chapters->len > 0) {
        const Chapter *chapter = (const Chapter *)log->chapters->data;
        Window window = {chapter->first_number, (int)chapter->steps->len, chapter->start,
                         chapter->end, chapter->represented / length_of(chapter)};
        Window *last = windows->len ? &g_array_index(windows, Window, windows->len - 1) : NULL;
        if (last && continues(last, &window)) {
            last->step_count += window.step_count;
            last->end = window.end;
        } else {
            g_array_append_val(windows, window);
        }
        g_array_append_vals(trace->steps, chapter->steps->data, chapter->steps->len);
        g_array_remove_index(log->chapters, 0);
    }
}
