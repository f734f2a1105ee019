/* A thread's work has two sources. Its own reports are exact, but come only when it next
 * synchronises. Readings of its clock fill in for a thread that is silent when a segment or the
 * run ends, and are all there is without the preloaded library. */
#include "fuse/threads/lanes.h"

#include <math.h>

enum { LANE_LIMIT = 2048, STRETCH_LIMIT = 1 << 14 };

/* Clocks in /proc lag by up to a scheduler tick, so less than this is no sign of silent work. */
static const double silent_seconds = 0.005;

static guint hash_stretch(const void *pointer)
{
    const StretchKey *key = pointer;
    return (guint)key->site * 31 + key->lane;
}

static gboolean is_same_stretch(const void *first, const void *second)
{
    const StretchKey *a = first, *b = second;
    return a->lane == b->lane && a->site == b->site && !a->lock == !b->lock;
}

Lanes *lanes_new(uint64_t origin_ns)
{
    Lanes *lanes = g_new0(Lanes, 1);
    lanes->log = step_log_new();
    lanes->origin_ns = origin_ns;
    lanes->all = g_ptr_array_new_with_free_func(g_free);
    lanes->by_tid = g_hash_table_new(NULL, NULL);
    lanes->stretches = g_ptr_array_new_with_free_func(g_free);
    lanes->stretch_numbers = g_hash_table_new(hash_stretch, is_same_stretch);
    return lanes;
}

void lanes_free(Lanes *lanes)
{
    step_log_free(lanes->log);
    g_ptr_array_unref(lanes->all);
    g_hash_table_unref(lanes->by_tid);
    g_queue_clear(&lanes->ended);
    g_ptr_array_unref(lanes->stretches);
    g_hash_table_unref(lanes->stretch_numbers);
    g_free(lanes);
}

double lanes_time(const Lanes *lanes, uint64_t time_ns)
{
    return time_ns > lanes->origin_ns ? (double)(time_ns - lanes->origin_ns) * 1e-9 : 0;
}

static Lane *find_lane(const Lanes *lanes, int tid)
{
    return g_hash_table_lookup(lanes->by_tid, GINT_TO_POINTER(tid));
}

static Lane *vacant_lane(Lanes *lanes)
{
    Lane *lane = lanes->all->len >= LANE_LIMIT ? g_queue_pop_head(&lanes->ended) : NULL;
    if (lane) {
        if (find_lane(lanes, lane->thread.tid) == lane)
            g_hash_table_remove(lanes->by_tid, GINT_TO_POINTER(lane->thread.tid));
        *lane = (Lane){.index = lane->index, .logged_time = lane->logged_time};
        return lane;
    }
    lane = g_new0(Lane, 1);
    lane->index = lanes->all->len;
    g_ptr_array_add(lanes->all, lane);
    return lane;
}

Lane *lanes_get(Lanes *lanes, int pid, int tid)
{
    Lane *lane = find_lane(lanes, tid);
    if (lane && !lane->has_ended)
        return lane;
    lane = vacant_lane(lanes);
    lane->thread = (TracedThread){.pid = pid, .tid = tid};
    g_hash_table_insert(lanes->by_tid, GINT_TO_POINTER(tid), lane);
    return lane;
}

void lanes_end(Lanes *lanes, Lane *lane)
{
    lane->has_ended = true;
    g_queue_push_tail(&lanes->ended, lane);
}

static uint32_t stretch_number(Lanes *lanes, const Lane *lane, uint64_t site, uint64_t lock)
{
    StretchKey key = {lane->index, lane->thread.pid, site, lock};
    void *number;
    if (g_hash_table_lookup_extended(lanes->stretch_numbers, &key, NULL, &number))
        return GPOINTER_TO_UINT(number);
    /* Past the limit, threads share a stretch for each site. */
    if (lanes->stretches->len >= STRETCH_LIMIT) {
        key.lane = UINT32_MAX;
        key.site = lanes->stretches->len < 2 * STRETCH_LIMIT ? site : 0;
        if (g_hash_table_lookup_extended(lanes->stretch_numbers, &key, NULL, &number))
            return GPOINTER_TO_UINT(number);
    }
    StretchKey *kept = g_memdup2(&key, sizeof key);
    g_hash_table_insert(lanes->stretch_numbers, kept, GUINT_TO_POINTER(lanes->stretches->len));
    g_ptr_array_add(lanes->stretches, kept);
    return lanes->stretches->len - 1;
}

static TraceStep *add_step(Lanes *lanes, Lane *lane, TraceStep step, uint64_t lock)
{
    step.thread = lane->index;
    step.stretch = stretch_number(lanes, lane, lane->last_site, lock);
    step.end = lane->logged_time;
    step.overhead += lane->overhead;
    lane->overhead = 0;
    lane->last_step = step_log_add(lanes->log, &step);
    return step_log_recent(lanes->log, lane->last_step);
}

static void move_to(Lanes *lanes, Lane *lane, uint64_t time_ns, uint64_t cpu_ns)
{
    lane->logged_time = fmax(lane->logged_time, lanes_time(lanes, time_ns));
    lane->logged_cpu_ns = MAX(lane->logged_cpu_ns, cpu_ns);
    lanes->latest_time = fmax(lanes->latest_time, lane->logged_time);
}

void lanes_log_wake(Lanes *lanes, Lane *lane, const SyncEvent *event)
{
    move_to(lanes, lane, event->time_ns, event->cpu_ns);
    lane->is_traced = true;
    lane->is_waiting = false;
    lane->overhead += event->times.overhead;
}

TraceStep *lanes_log_work(Lanes *lanes, Lane *lane, const SyncEvent *event)
{
    const SyncTimes *times = &event->times;
    float repeated = fminf(lane->advance, times->work);
    lane->advance -= repeated;
    lanes->reported_work += times->work;
    lanes_log_wake(lanes, lane, event);
    if (event->site)
        lane->last_site = event->site;
    TraceStep step = {.work = times->work - repeated, .sleep = times->sleep, .delay = times->delay};
    return add_step(lanes, lane, step, event->kind == SYNC_HELD ? event->object : 0);
}

TraceStep *lanes_add_step(Lanes *lanes, Lane *lane)
{
    return add_step(lanes, lane, (TraceStep){0}, 0);
}

TraceStep *lanes_open_step(Lanes *lanes, Lane *lane)
{
    TraceStep *last = step_log_recent(lanes->log, lane->last_step);
    return last && last->kind == STEP_WORK ? last : lanes_add_step(lanes, lane);
}

static double unlogged_work(const Lane *lane)
{
    uint64_t cpu_ns = lane->clock.cpu_ns;
    return cpu_ns > lane->logged_cpu_ns ? (double)(cpu_ns - lane->logged_cpu_ns) * 1e-9 : 0;
}

static void log_clock(Lanes *lanes, Lane *lane)
{
    const ThreadClock *clock = &lane->clock;
    TraceStep step = {.work = (float)unlogged_work(lane)};
    if (!lane->is_traced) {
        double absent = lanes_time(lanes, clock->time_ns) - lane->logged_time - step.work;
        double queued = (double)(clock->queued_ns - lane->logged_queued_ns) * 1e-9;
        step.delay = (float)fmax(0, fmin(queued, absent));
        step.sleep = (float)fmax(0, absent - step.delay);
        lane->logged_queued_ns = clock->queued_ns;
        lanes->untraced_work += step.work;
    }
    lane->advance += lane->is_traced ? step.work : 0;
    move_to(lanes, lane, clock->time_ns, clock->cpu_ns);
    add_step(lanes, lane, step, 0);
}

void lanes_read_clock(Lanes *lanes, const ThreadClock *clock)
{
    /* A thread lingers in /proc for a moment after its last report. */
    const Lane *known = find_lane(lanes, clock->tid);
    if (known && known->has_ended)
        return;
    Lane *lane = lanes_get(lanes, clock->pid, clock->tid);
    lane->clock = *clock;
    if (lane->is_traced)
        return;
    if (clock->time_ns <= lanes->origin_ns) {
        lane->logged_cpu_ns = clock->cpu_ns;
        lane->logged_queued_ns = clock->queued_ns;
    } else if (unlogged_work(lane) > (lane->last_step ? 0 : silent_seconds)) {
        /* A thread that has hardly run may just be too young to have reported. */
        log_clock(lanes, lane);
    }
}

static void log_silent_work(Lanes *lanes, Lane *lane)
{
    if (!lane->has_ended && !lane->is_waiting && unlogged_work(lane) > silent_seconds)
        log_clock(lanes, lane);
}

void lanes_end_process(Lanes *lanes, int pid)
{
    for (guint i = 0; i < lanes->all->len; i++) {
        Lane *lane = lanes->all->pdata[i];
        if (lane->thread.pid == pid && !lane->has_ended) {
            log_silent_work(lanes, lane);
            lanes_end(lanes, lane);
        }
    }
}

void lanes_fall_back_on_clocks(Lanes *lanes, int pid)
{
    for (guint i = 0; i < lanes->all->len; i++) {
        Lane *lane = lanes->all->pdata[i];
        if (lane->thread.pid == pid)
            lane->is_traced = lane->is_waiting = false;
    }
}

void lanes_end_segment(Lanes *lanes)
{
    for (guint i = 0; i < lanes->all->len; i++)
        log_silent_work(lanes, lanes->all->pdata[i]);
    step_log_end_segment(lanes->log, lanes->latest_time);
}
