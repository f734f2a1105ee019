/* Holds back each process's mappings until its first sample. */
#include "agent/analysis/tracker.h"

/* A JIT compiler maps without end. Past this, a process is looked up instead. */
enum { MOST_HELD_MAPPINGS = 256 };

typedef struct {
    pid_t pid, parent_pid;
    GHashTable *threads; /* a set of tids */
    GPtrArray *mappings; /* of counted Event, since its exec; NULL where some are not known */
    char *cgroup;
    bool is_passed_on;
    uint64_t looked_up_ns; /* its earlier samples may be of another program */
    uint64_t last_event_ns;
} Tracked;

struct Tracker {
    TrackerLookups lookups;
    EventSink next;
    GHashTable *processes; /* pid -> Tracked */
    uint64_t lost_ns;      /* when records were last lost */
};

static void mapping_clear(void *event)
{
    g_free((char *)((Event *)event)->mapping.path);
}

static void mapping_release(void *event)
{
    g_rc_box_release_full(event, mapping_clear);
}

static void *mapping_acquire(const void *event, void *data G_GNUC_UNUSED)
{
    return g_rc_box_acquire((void *)event);
}

static void tracked_free(void *data)
{
    Tracked *process = data;
    g_hash_table_unref(process->threads);
    g_clear_pointer(&process->mappings, g_ptr_array_unref);
    g_free(process->cgroup);
    g_free(process);
}

Tracker *tracker_new(const TrackerLookups *lookups, EventSink next)
{
    Tracker *tracker = g_new0(Tracker, 1);
    tracker->lookups = *lookups;
    tracker->next = next;
    tracker->processes = g_hash_table_new_full(NULL, NULL, NULL, tracked_free);
    return tracker;
}

static Tracked *find(const Tracker *tracker, pid_t pid)
{
    return g_hash_table_lookup(tracker->processes, GINT_TO_POINTER(pid));
}

static void pass_for_threads(Tracker *tracker, const Tracked *process, EventKind kind)
{
    Event event = {.kind = kind, .pid = process->pid, .cpu = -1, .time_ns = process->last_event_ns};
    event.fork = (ForkEvent){process->pid, process->pid};
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, process->threads);
    for (void *tid; g_hash_table_iter_next(&threads, &tid, NULL);) {
        event.tid = GPOINTER_TO_INT(tid);
        if (kind == EVENT_EXIT || event.tid != event.pid)
            event_deliver(&tracker->next, &event);
    }
}

/* Ends it for the recorder, which takes every process to have its main thread. */
static void withdraw(Tracker *tracker, Tracked *process)
{
    if (!process || !process->is_passed_on)
        return;
    g_hash_table_add(process->threads, GINT_TO_POINTER(process->pid));
    pass_for_threads(tracker, process, EVENT_EXIT);
    process->is_passed_on = false;
}

/* Replaces whatever had this pid. It takes `mappings`. */
static Tracked *start(Tracker *tracker, pid_t pid, pid_t parent_pid, GPtrArray *mappings)
{
    withdraw(tracker, find(tracker, pid));
    Tracked *process = g_new(Tracked, 1);
    *process = (Tracked){.pid = pid,
                         .parent_pid = parent_pid,
                         .threads = g_hash_table_new(NULL, NULL),
                         .mappings = mappings};
    g_hash_table_add(process->threads, GINT_TO_POINTER(pid));
    g_hash_table_insert(tracker->processes, GINT_TO_POINTER(pid), process);
    return process;
}

static void hold_mapping(Tracked *process, const Event *event)
{
    if (!process->mappings)
        return;
    Event *copy = g_rc_box_new(Event);
    *copy = *event;
    copy->mapping.path = g_strdup(event->mapping.path);
    g_ptr_array_add(process->mappings, copy);
}

static void note_announced(void *context, const Event *event)
{
    Tracked *process = context;
    if (event->kind == EVENT_MAPPING)
        hold_mapping(process, event);
    else if (event->kind == EVENT_EXIT)
        g_hash_table_remove(process->threads, GINT_TO_POINTER(event->tid));
    else
        g_hash_table_add(process->threads, GINT_TO_POINTER(event->tid));
}

static void look_up(Tracker *tracker, Tracked *process)
{
    process->mappings = g_ptr_array_new_with_free_func(mapping_release);
    tracker->lookups.announce(tracker->lookups.context, process->pid,
                              &(EventSink){note_announced, process});
    process->looked_up_ns = event_clock_ns();
}

static void find_cgroup(Tracker *tracker, Tracked *process)
{
    const TrackerLookups *lookups = &tracker->lookups;
    g_free(process->cgroup);
    process->cgroup = lookups->cgroup(lookups->context, process->pid);
    const Tracked *ancestor = process;
    /* Reused pids can make a cycle. */
    for (int depth = 0; depth < 8 && !process->cgroup && ancestor && ancestor->parent_pid;
         depth++) {
        process->cgroup = lookups->cgroup(lookups->context, ancestor->parent_pid);
        ancestor = find(tracker, ancestor->parent_pid);
    }
}

static void pass_on(Tracker *tracker, Tracked *process, pid_t live_tid)
{
    if (!process->mappings)
        look_up(tracker, process);
    find_cgroup(tracker, process);
    process->is_passed_on = true;
    Event event = {.kind = EVENT_NAME, .pid = process->pid, .tid = process->pid, .cpu = -1};
    event.time_ns = process->last_event_ns;
    event.name = (NameEvent){.name = "", .is_exec = true};
    event_deliver(&tracker->next, &event);
    pass_for_threads(tracker, process, EVENT_FORK);
    for (guint i = 0; i < process->mappings->len; i++) {
        event = *(const Event *)g_ptr_array_index(process->mappings, i);
        event.pid = process->pid;
        event.tid = live_tid;
        event_deliver(&tracker->next, &event);
    }
}

static void take_sample(Tracker *tracker, Tracked *process, const Event *event)
{
    /* A thread is sampled in the kernel for a moment after its exit was reported. */
    if (!event->sample.in_kernel)
        g_hash_table_add(process->threads, GINT_TO_POINTER(event->tid));
    if (!process->is_passed_on)
        pass_on(tracker, process, event->tid);
    Event sample = *event;
    sample.sample.is_precise |= event->time_ns < process->looked_up_ns; /* so it binds no values */
    event_deliver(&tracker->next, &sample);
}

/* Mappings and exits may be among lost records, so everything is looked up afresh. The BPF
 * program loses samples alone, and its losses name no process. */
static void take_loss(Tracker *tracker, const Event *event)
{
    if (event->pid != 0 && event->time_ns > tracker->lost_ns) {
        tracker_sweep(tracker, UINT64_MAX);
        tracker->lost_ns = event_clock_ns();
    }
    event_deliver(&tracker->next, event);
}

/* The process that an event belongs to, started if the event starts it; or NULL. */
static Tracked *process_of(Tracker *tracker, const Event *event)
{
    Tracked *process = find(tracker, event->pid);
    if (event->kind == EVENT_NAME && event->name.is_exec)
        return start(tracker, event->pid, process ? process->parent_pid : 0,
                     g_ptr_array_new_with_free_func(mapping_release));
    if (event->kind == EVENT_FORK && event->pid == event->tid) {
        const Tracked *parent = find(tracker, event->fork.parent_pid);
        bool is_known = parent && parent->mappings && parent->looked_up_ns < event->time_ns;
        return start(tracker, event->pid, event->fork.parent_pid,
                     is_known ? g_ptr_array_copy(parent->mappings, mapping_acquire, NULL) : NULL);
    }
    return process || event->kind != EVENT_SAMPLE ? process : start(tracker, event->pid, 0, NULL);
}

static void take(void *context, const Event *event)
{
    Tracker *tracker = context;
    if (event->kind == EVENT_LOST) {
        take_loss(tracker, event);
        return;
    }
    /* The idle task, and any outside our namespace, have pid 0. */
    Tracked *process = event->pid > 0 ? process_of(tracker, event) : NULL;
    if (!process)
        return;
    process->last_event_ns = event->time_ns;
    if (event->kind == EVENT_SAMPLE) {
        take_sample(tracker, process, event);
        return;
    }
    note_announced(process, event);
    if (process->mappings && process->mappings->len > MOST_HELD_MAPPINGS)
        g_clear_pointer(&process->mappings, g_ptr_array_unref);
    if (process->is_passed_on)
        event_deliver(&tracker->next, event);
    if (g_hash_table_size(process->threads) == 0) {
        withdraw(tracker, process);
        g_hash_table_remove(tracker->processes, GINT_TO_POINTER(process->pid));
    }
}

EventSink tracker_sink(Tracker *tracker)
{
    return (EventSink){take, tracker};
}

const char *tracker_cgroup(const Tracker *tracker, pid_t pid)
{
    const Tracked *process = find(tracker, pid);
    return process ? process->cgroup : NULL;
}

void tracker_sweep(Tracker *tracker, uint64_t time_ns)
{
    GHashTableIter processes;
    g_hash_table_iter_init(&processes, tracker->processes);
    for (void *value; g_hash_table_iter_next(&processes, NULL, &value);) {
        Tracked *process = value;
        if (process->last_event_ns < time_ns) {
            withdraw(tracker, process);
            g_hash_table_iter_remove(&processes);
        }
    }
}

guint tracker_process_count(const Tracker *tracker)
{
    return g_hash_table_size(tracker->processes);
}
