/* Locks make no edges: who gets one first is chance, so a replay decides that afresh. Every other
 * wait is tied to the step that ended it.
 *
 * Blind spot: a thread that found its condition already true never waited, and so has no edge,
 * except at a broadcast that serves as a barrier. */
#include "fuse/threads/edges.h"

#include <math.h>

enum {
    OBJECT_LIMIT = 1 << 14,
    POST_LIMIT = 256, /* for each object, beyond one for each waiter */
    TICKET_LIMIT = 1 << 18,
};

/* A step that signalled an object, raised it, or ended the thread that it names. */
typedef struct {
    uint32_t step;
    const Lane *lane;
    bool is_broadcast;
    bool is_used;
} Post;

/* A condition, futex, semaphore, barrier or thread. */
typedef struct {
    uint64_t key;
    GPtrArray *waiters; /* of Lane */
    GArray *posts;      /* oldest first */
    uint32_t post_count, meeting_count;
    uint32_t flags; /* of a barrier's steps */
} SyncObject;

typedef struct {
    SyncTicket ticket;
    uint32_t step;
    const Lane *lane;
    uint64_t key; /* of its object */
} TicketEntry;

struct Edges {
    Lanes *lanes;
    GHashTable *objects;
    GHashTable *process_work; /* of double, by pid */
    TicketEntry *tickets;
    uint32_t barrier_count;
    uint32_t exit_step; /* of the last process to end */
    double exit_time;
};

static void free_object(void *pointer)
{
    SyncObject *object = pointer;
    g_ptr_array_unref(object->waiters);
    g_array_unref(object->posts);
    g_free(object);
}

Edges *edges_new(Lanes *lanes)
{
    Edges *edges = g_new0(Edges, 1);
    edges->lanes = lanes;
    edges->objects = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_object);
    edges->process_work = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    edges->tickets = g_new0(TicketEntry, TICKET_LIMIT);
    return edges;
}

void edges_free(Edges *edges)
{
    g_hash_table_unref(edges->objects);
    g_hash_table_unref(edges->process_work);
    g_free(edges->tickets);
    g_free(edges);
}

/* User addresses leave the top bits free. */
static uint64_t key_of(const SyncEvent *event)
{
    return event->object ^ (uint64_t)event->pid << 47;
}

static uint32_t short_key(uint64_t key)
{
    return (uint32_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

static uint32_t flags_of(const SyncEvent *event)
{
    return (event->flags & SYNC_SPINS ? STEP_SPINS : 0) |
           (event->flags & SYNC_SHARED ? STEP_SHARED : 0);
}

static gboolean has_no_waiters(void *key, void *object, void *unused)
{
    (void)key, (void)unused;
    return ((SyncObject *)object)->waiters->len == 0;
}

static SyncObject *get_object(Edges *edges, uint64_t key)
{
    SyncObject *object = g_hash_table_lookup(edges->objects, &key);
    if (object)
        return object;
    if (g_hash_table_size(edges->objects) % OBJECT_LIMIT == OBJECT_LIMIT - 1)
        g_hash_table_foreach_remove(edges->objects, has_no_waiters, NULL);
    object = g_new0(SyncObject, 1);
    object->key = key;
    object->waiters = g_ptr_array_new();
    object->posts = g_array_new(FALSE, FALSE, sizeof(Post));
    g_hash_table_insert(edges->objects, &object->key, object);
    return object;
}

static void add_post(SyncObject *object, const Lane *lane, bool is_broadcast)
{
    if (object->posts->len >= 2 * (POST_LIMIT + object->waiters->len))
        g_array_remove_range(object->posts, 0, object->posts->len / 2);
    Post post = {.step = lane->last_step, .lane = lane, .is_broadcast = is_broadcast};
    g_array_append_val(object->posts, post);
}

static void add_edge(Edges *edges, Lane *lane, uint32_t peer, uint32_t flags)
{
    TraceStep *step = lanes_open_step(edges->lanes, lane);
    step->kind = STEP_WAIT;
    step->peer = peer;
    step->object = short_key(lane->awaited);
    step->flags |= flags;
}

static void follow_ticket(Edges *edges, Lane *lane, SyncTicket ticket, uint32_t flags)
{
    const TicketEntry *entry = &edges->tickets[ticket % TICKET_LIMIT];
    if (ticket != 0 && entry->ticket == ticket && entry->lane != lane)
        add_edge(edges, lane, entry->step, flags);
    else if (flags & STEP_JOINS_TEAM)
        lanes_open_step(edges->lanes, lane)->flags |= flags;
}

/* A thread or process whose creator is not known starts as long after the last process ended as
 * it did in the recording, which keeps the commands of a script in order. */
static void on_start(Edges *edges, Lane *lane, const SyncEvent *event)
{
    SyncEvent start = *event;
    if (event->cpu_ns > lane->logged_cpu_ns)
        start.times.work = (float)(event->cpu_ns - lane->logged_cpu_ns) * 1e-9F;
    /* What comes before the first program's own start is the recorder's doing. */
    if (edges->lanes->latest_time == 0)
        edges->lanes->origin_ns = event->time_ns - (uint64_t)(start.times.work * 1e9);
    lane->thread.role = (int)(short_key(event->site) >> 4);
    lane->last_site = event->site;
    if (event->ticket) {
        follow_ticket(edges, lane, event->ticket, 0);
        start.times = (SyncTimes){.overhead = start.times.work};
    } else if (lane->last_step == 0) {
        if (edges->exit_step)
            add_edge(edges, lane, edges->exit_step, 0);
        double since = fmax(edges->exit_time, lane->logged_time);
        double gap = lanes_time(edges->lanes, event->time_ns) - since - start.times.work;
        start.times.sleep = (float)fmax(0, gap);
    }
    lanes_log_work(edges->lanes, lane, &start);
}

static void on_thread_exit(Edges *edges, Lane *lane, const SyncEvent *event)
{
    lanes_log_work(edges->lanes, lane, event);
    SyncObject *thread = get_object(edges, key_of(event));
    g_array_set_size(thread->posts, 0);
    add_post(thread, lane, false);
    lanes_end(edges->lanes, lane);
}

static double *process_work(Edges *edges, int pid)
{
    double *work = g_hash_table_lookup(edges->process_work, GINT_TO_POINTER(pid));
    if (!work) {
        work = g_new0(double, 1);
        g_hash_table_insert(edges->process_work, GINT_TO_POINTER(pid), work);
    }
    return work;
}

static void on_process_exit(Edges *edges, Lane *lane, const SyncEvent *event)
{
    TraceStep *step = lanes_log_work(edges->lanes, lane, event);
    if (*process_work(edges, event->pid) >= 0.1 * edges->lanes->reported_work)
        step->kind = STEP_FINISH;
    g_hash_table_remove(edges->process_work, GINT_TO_POINTER(event->pid));
    edges->exit_step = lane->last_step;
    edges->exit_time = lane->logged_time;
    lanes_end_process(edges->lanes, event->pid);
}

static void on_detach(Edges *edges, Lane *lane, const SyncEvent *event)
{
    lanes_log_work(edges->lanes, lane, event);
    lanes_fall_back_on_clocks(edges->lanes, event->pid);
}

static SyncObject *end_wait(Edges *edges, Lane *lane)
{
    SyncObject *object = get_object(edges, lane->awaited);
    g_ptr_array_remove_fast(object->waiters, lane);
    return object;
}

static void on_wait(Edges *edges, Lane *lane, const SyncEvent *event)
{
    /* It may have left its last wait by a jump or a cancellation. */
    if (lane->is_waiting && lane->awaited)
        end_wait(edges, lane);
    lanes_log_work(edges->lanes, lane, event);
    lane->is_waiting = true;
    lane->was_posted_to = false;
    lane->awaited = key_of(event);
    lane->wait_step = lane->last_step;
    g_ptr_array_add(get_object(edges, lane->awaited)->waiters, lane);
}

/* A broadcast that nearly always finds waiters is a barrier made by hand. */
static bool is_barrier(const SyncObject *object)
{
    return object->meeting_count + 1 >= 0.9 * object->post_count;
}

/* The sender of a barrier's broadcast was only the last to arrive this time, so it must wait for
 * the others when a replay has it come sooner. */
static void meet_waiters(Edges *edges, Lane *lane, SyncObject *object)
{
    bool has_met = false;
    for (guint i = 0; i < object->waiters->len; i++) {
        Lane *waiter = object->waiters->pdata[i];
        if (waiter->was_posted_to)
            continue;
        waiter->was_posted_to = has_met = true;
        if (is_barrier(object))
            add_edge(edges, lane, waiter->wait_step, 0);
    }
    object->meeting_count += has_met;
    lane->dispatched = object->key;
    /* The post gets a step of its own, so that on_overtaken() can still attach a wait to the one
     * before. */
    lanes_add_step(edges->lanes, lane);
}

static void on_post(Edges *edges, Lane *lane, const SyncEvent *event)
{
    SyncObject *object = get_object(edges, key_of(event));
    object->post_count++;
    lanes_log_work(edges->lanes, lane, event);
    if (event->kind == SYNC_BROADCAST)
        meet_waiters(edges, lane, object);
    lanes_open_step(edges->lanes, lane)->flags |= STEP_POSTS;
    if (event->kind == SYNC_GIVE || object->waiters->len > 0)
        add_post(object, lane, event->kind == SYNC_BROADCAST);
}

static void time_out(Edges *edges, Lane *lane, const SyncEvent *event)
{
    if (event->flags & SYNC_NEVER_BLOCKED)
        return;
    TraceStep *step = lanes_open_step(edges->lanes, lane);
    step->kind = STEP_TIMEOUT;
    step->object = short_key(lane->awaited);
    step->timeout = (float)fmax(0, lanes_time(edges->lanes, event->time_ns) - lane->logged_time);
}

/* The waiter may have run long after the signal that woke it, and by then have needed later ones
 * too. So it follows the first signal of each sender: a producer's first item, but every worker's
 * word that it is done. */
static bool follow_signals(Edges *edges, Lane *lane, SyncObject *object)
{
    enum { SENDER_LIMIT = 64 };
    const Lane *senders[SENDER_LIMIT];
    int sender_count = 0;
    const Post *latest = NULL;
    for (guint i = 0; i < object->posts->len && sender_count < SENDER_LIMIT; i++) {
        Post *post = &g_array_index(object->posts, Post, i);
        if ((int32_t)(post->step - lane->wait_step) < 0)
            continue;
        latest = post;
        bool is_new = !post->is_used;
        for (int j = 0; j < sender_count && is_new; j++)
            is_new = senders[j] != post->lane;
        if (!is_new)
            continue;
        senders[sender_count++] = post->lane;
        post->is_used = !post->is_broadcast;
        add_edge(edges, lane, post->step, post->is_broadcast ? 0 : STEP_IS_FED);
        if (object->waiters->len > 0 && !post->is_broadcast)
            break;
    }
    if (latest && sender_count == 0)
        add_edge(edges, lane, latest->step, STEP_IS_FED);
    return latest != NULL;
}

/* Often only the last worker to finish signals the thread that started them. That thread also
 * depends on the others, which are waiting again on the condition that started them. */
static void follow_workers(Edges *edges, Lane *lane)
{
    const SyncObject *start = g_hash_table_lookup(edges->objects, &lane->dispatched);
    if (!start || lane->dispatched == lane->awaited || !is_barrier(start))
        return;
    for (guint i = 0; i < start->waiters->len; i++) {
        const Lane *worker = start->waiters->pdata[i];
        if (!worker->was_posted_to)
            add_edge(edges, lane, worker->wait_step, 0);
    }
}

/* Units leave a semaphore in the order in which they came, and those it began with go first. */
static void follow_unit(Edges *edges, Lane *lane, SyncObject *object, uint32_t units_left)
{
    if (object->posts->len <= units_left)
        return;
    const Post *post = (const Post *)object->posts->data;
    if (post->lane != lane)
        add_edge(edges, lane, post->step, STEP_IS_FED);
    g_array_remove_index(object->posts, 0);
}

static void on_wake(Edges *edges, Lane *lane, const SyncEvent *event)
{
    SyncObject *object = end_wait(edges, lane);
    if (event->kind == SYNC_TAKEN)
        follow_unit(edges, lane, object, event->count);
    else if (event->kind == SYNC_JOINED && object->posts->len > 0)
        add_edge(edges, lane, g_array_index(object->posts, Post, 0).step, 0);
    else if (event->kind != SYNC_WOKEN || !follow_signals(edges, lane, object))
        time_out(edges, lane, event);
    else
        follow_workers(edges, lane);
    if (object->waiters->len == 0 && (event->kind == SYNC_WOKEN || event->kind == SYNC_JOINED))
        g_array_set_size(object->posts, 0);
    lane->awaited = 0;
    lanes_log_wake(edges->lanes, lane, event);
}

static void on_arrive(Edges *edges, Lane *lane, const SyncEvent *event)
{
    lanes_log_work(edges->lanes, lane, event);
    lane->is_waiting = true;
    SyncObject *barrier = get_object(edges, key_of(event));
    barrier->flags = flags_of(event);
    g_ptr_array_add(barrier->waiters, lane);
}

/* When the first thread leaves a barrier, all have arrived, and the tasks that they ran in it are
 * done. */
static void on_depart(Edges *edges, Lane *lane, const SyncEvent *event)
{
    uint64_t key = key_of(event);
    const SyncObject *barrier = g_hash_table_lookup(edges->objects, &key);
    if (barrier && g_ptr_array_find(barrier->waiters, lane, NULL)) {
        edges->barrier_count++;
        for (guint i = 0; i < barrier->waiters->len; i++) {
            TraceStep *step = lanes_open_step(edges->lanes, barrier->waiters->pdata[i]);
            step->kind = STEP_BARRIER;
            step->object = edges->barrier_count;
            step->flags |= barrier->flags;
        }
        g_hash_table_remove(edges->objects, &key);
    }
    lanes_log_wake(edges->lanes, lane, event);
}

static void on_work(Edges *edges, Lane *lane, const SyncEvent *event)
{
    /* Only shorter pieces are shared out again. The scheduler has already spread longer ones as
     * separate cores would. */
    static const float short_piece_seconds = 0.002F;
    TraceStep *step = lanes_log_work(edges->lanes, lane, event);
    step->count = event->count;
    step->flags = flags_of(event) | (event->kind == SYNC_MARK ? STEP_POSTS : 0);
    lane->is_waiting = event->kind == SYNC_IDLE;
    if (event->kind == SYNC_HELD) {
        step->kind = STEP_HOLD;
        step->object = short_key(key_of(event));
    } else if (event->kind == SYNC_PIECES && step->work < short_piece_seconds * event->count) {
        step->kind = STEP_PIECES;
    }
}

static void on_follow(Edges *edges, Lane *lane, const SyncEvent *event)
{
    if (event->times.work > 0)
        lanes_log_work(edges->lanes, lane, event);
    else
        lanes_log_wake(edges->lanes, lane, event);
    follow_ticket(edges, lane, event->ticket,
                  flags_of(event) | (event->kind == SYNC_JOIN_TEAM ? STEP_JOINS_TEAM : 0));
}

static void on_overtaken(Edges *edges, Lane *lane, const SyncEvent *event)
{
    lanes_log_work(edges->lanes, lane, event);
    const TicketEntry *broadcast = &edges->tickets[event->ticket % TICKET_LIMIT];
    TraceStep *before = step_log_recent(edges->lanes->log, broadcast->step - 1);
    if (broadcast->lane && broadcast->ticket == event->ticket && before &&
        before->kind == STEP_WORK) {
        before->kind = STEP_WAIT;
        before->peer = lane->last_step;
        get_object(edges, broadcast->key)->meeting_count++;
    }
    follow_ticket(edges, lane, event->ticket, 0);
}

static void on_missed(Edges *edges, Lane *lane, const SyncEvent *event)
{
    lanes_log_work(edges->lanes, lane, event);
    if (edges->tickets[event->ticket % TICKET_LIMIT].key == key_of(event) &&
        is_barrier(get_object(edges, key_of(event))))
        follow_ticket(edges, lane, event->ticket, 0);
}

static void (*const handlers[SYNC_KIND_COUNT])(Edges *, Lane *, const SyncEvent *) = {
    [SYNC_WORK] = on_work,
    [SYNC_HELD] = on_work,
    [SYNC_PIECES] = on_work,
    [SYNC_MARK] = on_work,
    [SYNC_IDLE] = on_work,
    [SYNC_START] = on_start,
    [SYNC_PROCESS_START] = on_start,
    [SYNC_EXIT] = on_thread_exit,
    [SYNC_PROCESS_EXIT] = on_process_exit,
    [SYNC_FOLLOW] = on_follow,
    [SYNC_JOIN_TEAM] = on_follow,
    [SYNC_WAIT] = on_wait,
    [SYNC_WOKEN] = on_wake,
    [SYNC_TIMED_OUT] = on_wake,
    [SYNC_JOINED] = on_wake,
    [SYNC_TAKEN] = on_wake,
    [SYNC_SIGNAL] = on_post,
    [SYNC_BROADCAST] = on_post,
    [SYNC_GIVE] = on_post,
    [SYNC_MISSED] = on_missed,
    [SYNC_DETACH] = on_detach,
    [SYNC_OVERTAKEN] = on_overtaken,
    [SYNC_ARRIVE] = on_arrive,
    [SYNC_DEPART] = on_depart,
};

void edges_add(Edges *edges, const SyncEvent *event, SyncTicket ticket)
{
    Lane *lane = lanes_get(edges->lanes, event->pid, event->tid);
    *process_work(edges, event->pid) += event->times.work;
    handlers[event->kind](edges, lane, event);
    edges->tickets[ticket % TICKET_LIMIT] =
        (TicketEntry){ticket, lane->last_step, lane, key_of(event)};
}
