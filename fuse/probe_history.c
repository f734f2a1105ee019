/* A site passes a trial where the history shows all that could conflict with it: the whole
 * instance, or its iteration from the store that made the cell that iteration's own. */
#include "fuse/probe_history.h"

typedef struct {
    CellVerdict verdict;
    const Touch *last_write, *earlier_write; /* the latter in an iteration before this one */
    const Touch *exposed_read;
    bool sees_iteration_start;
    bool is_defined, is_scratch; /* this iteration has overwritten it; with a fixed store */
    guint cleared_before;        /* the trials of earlier iterations */
} Reading;

CellConflict cell_conflict(const Touch *earlier, const Touch *later)
{
    DependenceKind kind = !earlier->writes ? DEPENDENCE_ANTI
                          : later->writes  ? DEPENDENCE_OUTPUT
                                           : DEPENDENCE_FLOW;
    return (CellConflict){kind, *earlier, *later};
}

static void add_conflict(CellVerdict *verdict, DependenceKind kind, const Touch *source,
                         const Touch *sink)
{
    if (reductions_agree(source->reduction, sink->reduction)) {
        verdict->is_reduced = true;
    } else if (!verdict->has_conflict || kind < verdict->conflict.kind) {
        verdict->has_conflict = true;
        verdict->conflict = (CellConflict){kind, *source, *sink};
    }
}

static void clear_once(GArray *cleared, guint from, int site)
{
    for (guint i = from; i < cleared->len; i++)
        if (g_array_index(cleared, int, i) == site)
            return;
    g_array_append_val(cleared, site);
}

static void follow_read(Reading *reading, const Touch *touch)
{
    if (reading->is_defined) {
        clear_once(reading->verdict.feeders, 0, reading->last_write->site);
        return;
    }
    if (reading->earlier_write)
        add_conflict(&reading->verdict, DEPENDENCE_FLOW, reading->earlier_write, touch);
    /* An earlier plain read matters more, since any later write conflicts with it. */
    if (reading->sees_iteration_start &&
        (!reading->exposed_read || (reading->exposed_read->reduction && !touch->reduction)))
        reading->exposed_read = touch;
}

static void follow_write(Reading *reading, const Touch *touch)
{
    const Touch *read = reading->exposed_read;
    if (read && read->iteration != touch->iteration)
        add_conflict(&reading->verdict, DEPENDENCE_ANTI, read, touch);
    if (!reading->is_defined && reading->earlier_write) {
        if (touch->is_fixed && !touch->reads && !touch->reduction)
            reading->verdict.is_private = true;
        else
            add_conflict(&reading->verdict, DEPENDENCE_OUTPUT, reading->earlier_write, touch);
    }
    if (!touch->reads && !touch->reduction) {
        reading->is_scratch |= touch->is_fixed && !reading->is_defined;
        reading->is_defined = true;
    }
    reading->last_write = touch;
}

static void begin_iteration(Reading *reading)
{
    reading->earlier_write = reading->last_write;
    reading->sees_iteration_start = true;
    reading->is_defined = reading->is_scratch = false;
    reading->cleared_before = reading->verdict.cleared->len;
}

CellVerdict cell_history_judge(const CellHistory *history)
{
    Reading reading = {.verdict = {.cleared = g_array_new(false, false, sizeof(int)),
                                   .feeders = g_array_new(false, false, sizeof(int))},
                       .sees_iteration_start = history->sees_start};
    CellVerdict *verdict = &reading.verdict;
    for (int i = 0; i < history->count; i++) {
        const Touch *touch = &history->touches[i];
        if (i > 0 && touch->iteration != touch[-1].iteration)
            begin_iteration(&reading);
        if (touch->reads)
            follow_read(&reading, touch);
        if (touch->writes)
            follow_write(&reading, touch);
        if (reading.is_scratch || (touch->reduction && verdict->is_reduced))
            clear_once(verdict->cleared, reading.cleared_before, touch->site);
    }
    for (int i = 0; history->sees_start && history->sees_end && i < history->count; i++)
        clear_once(verdict->cleared, 0, history->touches[i].site);
    if (verdict->has_conflict)
        g_array_set_size(verdict->cleared, 0);
    return *verdict;
}

void cell_verdict_clear(CellVerdict *verdict)
{
    g_clear_pointer(&verdict->cleared, g_array_unref);
    g_clear_pointer(&verdict->feeders, g_array_unref);
}
