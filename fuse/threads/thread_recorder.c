/* A thread of its own empties the ring, so that slow analysis elsewhere never makes it overflow. */
#include "fuse/threads/thread_recorder.h"

#include "common/thread.h"
#include "fuse/threads/edges.h"
#include "fuse/threads/sample_log.h"
#include "sampler/sync/sync_source.h"

#include <math.h>

enum {
    DRAIN_MICROSECONDS = 20000,
    HURRIED_DRAIN_MICROSECONDS = 2000,
    READING_INTERVAL_NS = 20000000,
    /* Reading a thread's clock takes some 15 us, so this keeps it under 0.5% of a core. */
    INTERVAL_PER_THREAD_NS = 4000000,
};

struct ThreadRecorder {
    SyncSource *source; /* NULL without the preloaded library */
    SampleLog *samples;
    Lanes *lanes;
    Edges *edges;
    GThread *reader;
    uint64_t next_reading_ns;
    guint most_threads;
    int cores;   /* that those threads were allowed, which a wrapper such as taskset may change */
    GMutex lock; /* of what follows */
    GCond is_stopping_changed;
    bool is_stopping;
    GHashTable *pids;
};

ThreadRecorder *thread_recorder_new(bool preloads, GError **error)
{
    SyncSource *source = preloads ? sync_source_open(error) : NULL;
    if (preloads && !source)
        return NULL;
    ThreadRecorder *threads = g_new0(ThreadRecorder, 1);
    threads->source = source;
    threads->samples = sample_log_new();
    threads->pids = g_hash_table_new(NULL, NULL);
    g_mutex_init(&threads->lock);
    g_cond_init(&threads->is_stopping_changed);
    return threads;
}

void thread_recorder_free(ThreadRecorder *threads)
{
    if (!threads)
        return;
    thread_recorder_stop(threads);
    g_clear_pointer(&threads->edges, edges_free);
    g_clear_pointer(&threads->lanes, lanes_free);
    sample_log_free(threads->samples);
    sync_source_close(threads->source);
    g_hash_table_unref(threads->pids);
    g_mutex_clear(&threads->lock);
    g_cond_clear(&threads->is_stopping_changed);
    g_free(threads);
}

char **thread_recorder_environment(const ThreadRecorder *threads)
{
    return sync_source_environment(threads->source, g_get_environ());
}

static void watch_process(ThreadRecorder *threads, pid_t pid)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&threads->lock);
    g_hash_table_add(threads->pids, GINT_TO_POINTER(pid));
}

void thread_recorder_add_sample(void *context, const PlacedSample *sample)
{
    ThreadRecorder *threads = context;
    watch_process(threads, sample->pid);
    sample_log_add(threads->samples, sample);
}

typedef struct {
    GArray *clocks;
    cpu_set_t cores;
} ClockReading;

static gboolean read_or_forget_process(void *pid, void *unused, void *context)
{
    (void)unused;
    ClockReading *reading = context;
    return thread_clocks_read(GPOINTER_TO_INT(pid), reading->clocks, &reading->cores) == 0;
}

static GArray *read_clocks(ThreadRecorder *threads)
{
    GArray *clocks = g_array_new(FALSE, FALSE, sizeof(ThreadClock));
    ClockReading reading = {.clocks = clocks};
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&threads->lock);
    g_hash_table_foreach_remove(threads->pids, read_or_forget_process, &reading);
    if (clocks->len > 0 && clocks->len >= threads->most_threads) {
        threads->most_threads = clocks->len;
        threads->cores = CPU_COUNT(&reading.cores);
    }
    threads->next_reading_ns =
        event_clock_ns() + MAX(READING_INTERVAL_NS, (uint64_t)clocks->len * INTERVAL_PER_THREAD_NS);
    return clocks;
}

static void log_clocks(ThreadRecorder *threads, const GArray *clocks)
{
    for (guint i = 0; i < clocks->len; i++)
        lanes_read_clock(threads->lanes, &g_array_index(clocks, ThreadClock, i));
}

/* Returns how many events it took. */
static guint drain(ThreadRecorder *threads, bool is_last)
{
    SyncEvent event;
    SyncTicket ticket;
    guint count = 0;
    while (threads->source && count < SYNC_RING_EVENTS &&
           sync_source_next(threads->source, is_last, &event, &ticket)) {
        edges_add(threads->edges, &event, ticket);
        if (event.kind == SYNC_PROCESS_START)
            watch_process(threads, event.pid);
        count++;
        if (step_log_is_segment_full(threads->lanes->log))
            lanes_end_segment(threads->lanes);
    }
    return count;
}

/* Clocks are read before the ring, so that no reading is ahead of its thread's reports. */
static guint collect(ThreadRecorder *threads, bool is_last)
{
    bool is_due = is_last || event_clock_ns() >= threads->next_reading_ns;
    g_autoptr(GArray) clocks = is_due ? read_clocks(threads) : NULL;
    guint count = drain(threads, is_last);
    if (clocks)
        log_clocks(threads, clocks);
    if (is_last || step_log_is_segment_full(threads->lanes->log))
        lanes_end_segment(threads->lanes);
    return count;
}

static bool pause_unless_stopping(ThreadRecorder *threads, gint64 microseconds)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&threads->lock);
    if (!threads->is_stopping)
        g_cond_wait_until(&threads->is_stopping_changed, &threads->lock,
                          g_get_monotonic_time() + microseconds);
    return !threads->is_stopping;
}

static void *read_until_stopped(void *context)
{
    ThreadRecorder *threads = context;
    gint64 pause = HURRIED_DRAIN_MICROSECONDS;
    while (pause_unless_stopping(threads, pause)) {
        bool is_busy = collect(threads, false) > SYNC_RING_EVENTS / 32;
        pause = is_busy ? HURRIED_DRAIN_MICROSECONDS : MIN(2 * pause, DRAIN_MICROSECONDS);
    }
    collect(threads, true);
    return NULL;
}

void thread_recorder_start(ThreadRecorder *threads, pid_t pid)
{
    watch_process(threads, pid);
    g_autoptr(GArray) clocks = read_clocks(threads);
    threads->lanes = lanes_new(event_clock_ns());
    threads->edges = edges_new(threads->lanes);
    log_clocks(threads, clocks);
    threads->reader = thread_start("threads", read_until_stopped, threads);
}

void thread_recorder_stop(ThreadRecorder *threads)
{
    g_mutex_lock(&threads->lock);
    threads->is_stopping = true;
    g_cond_signal(&threads->is_stopping_changed);
    g_mutex_unlock(&threads->lock);
    if (threads->reader)
        g_thread_join(g_steal_pointer(&threads->reader));
}

/* The steps of one burst are reported together. This lays them out one before the other. */
static void separate_steps(ThreadTrace *trace)
{
    g_autofree double *next_starts = g_new(double, trace->threads->len);
    for (guint i = 0; i < trace->threads->len; i++)
        next_starts[i] = INFINITY;
    for (guint i = trace->steps->len; i-- > 0;) {
        TraceStep *step = &g_array_index(trace->steps, TraceStep, i);
        step->end = fmax(0, fmin(step->end, next_starts[step->thread]));
        next_starts[step->thread] = step->end - step->work - step->sleep - step->delay;
    }
}

ThreadTrace *thread_recorder_take_trace(ThreadRecorder *threads, Recorder *recorder)
{
    const Lanes *lanes = threads->lanes;
    ThreadTrace *trace = thread_trace_new();
    trace->facts.cores = threads->cores;
    trace->facts.dropped = threads->source ? sync_source_dropped(threads->source) : 0;
    trace->facts.has_edges =
        lanes->reported_work > 0 && lanes->reported_work >= lanes->untraced_work;
    for (guint i = 0; i < lanes->all->len; i++) {
        const Lane *lane = lanes->all->pdata[i];
        TracedThread thread = lane->thread;
        thread.name = *lane->clock.name ? g_intern_string(lane->clock.name) : NULL;
        g_array_append_val(trace->threads, thread);
    }
    step_log_finish(lanes->log, trace);
    separate_steps(trace);
    sample_log_finish(threads->samples, lanes, recorder, trace);
    return trace;
}
