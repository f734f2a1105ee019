/* The worker: samples first, and then a request. */
#include "fuse/recording/tree_worker.h"

#include "common/thread.h"
#include "fuse/recording/tree_profile.h"
#include "fuse/source/runtime_library.h"

#include <unistd.h>

typedef struct {
    int group;
    const RunTimes *times; /* NULL to drop the group */
    GArray *region_ids;
    Profile *profile;
} Request;

struct TreeWorker {
    RecorderOptions options;
    GThread *thread;
    gint thread_id;
    GHashTable *met_images; /* the feeder's set */

    GMutex lock; /* guards the fields down to the next blank line */
    GCond has_work, has_progress;
    GQueue samples;
    size_t backlog;
    size_t awaited_backlog; /* 0 unless the feeder waits for it */
    Request *request;
    pid_t started_pid; /* that the collector has yet to meet, or 0 */
    uint64_t end_ns;   /* when processes could last be read, or 0 */
    bool is_live, is_held_back, must_quit;

    Collector *collector;
    CodeMap *code;
    GHashTable *trees; /* group -> RegionTree */
};

enum { HELD_BACK_BYTES = 16 << 20, GATHERED_BYTES = 2 << 20 };

static RegionTree *tree_of(TreeWorker *worker, int group)
{
    RegionTree *tree = g_hash_table_lookup(worker->trees, GINT_TO_POINTER(group));
    if (!tree) {
        tree = region_tree_new();
        g_hash_table_insert(worker->trees, GINT_TO_POINTER(group), tree);
    }
    return tree;
}

static void tell_of_reading(const RecorderOptions *options, const QueuedSample *sample)
{
    for (int frame = 0; frame < sample->observation.frame_count; frame++) {
        const Image *image = sample->images[frame];
        if (image && runtime_library_kind(image->path) == RUNTIME_NONE) {
            options->on_reading(options->context, image);
            return;
        }
    }
}

/* Each of the next two is entered and left with the lock held, and works without it. */
static void place_next_sample(TreeWorker *worker)
{
    QueuedSample *sample = g_queue_pop_head(&worker->samples);
    Observation *observation = &sample->observation;
    observation->is_live = worker->is_live && g_atomic_int_get(&sample->liveness->is_live);
    worker->backlog -= sample->bytes;
    bool is_awaited = worker->backlog < worker->awaited_backlog;
    if (is_awaited)
        worker->awaited_backlog = 0;
    g_mutex_unlock(&worker->lock);
    /* Each signal is a system call. */
    if (is_awaited)
        g_cond_signal(&worker->has_progress);

    if (worker->options.on_reading)
        tell_of_reading(&worker->options, sample);
    const RegionNode *node =
        region_tree_add(tree_of(worker, sample->group), worker->code, worker->collector, sample);
    if (worker->options.on_placed) {
        PlacedSample placed = {observation->pid,     observation->tid, observation->time_ns,
                               observation->seconds, observation,      sample->group,
                               (int)node->index};
        worker->options.on_placed(worker->options.context, &placed);
    }
    queued_sample_free(sample);
    g_mutex_lock(&worker->lock);
}

static void answer_request(TreeWorker *worker)
{
    Request *request = worker->request;
    uint64_t end_ns = worker->end_ns;
    g_mutex_unlock(&worker->lock);
    if (end_ns)
        collector_finish(worker->collector, end_ns);
    if (request->times) {
        RegionTree *tree = tree_of(worker, request->group);
        request->profile =
            tree_profile(tree, worker->collector, request->times, request->region_ids);
        region_tree_start_window(tree);
    } else {
        g_hash_table_remove(worker->trees, GINT_TO_POINTER(request->group));
    }
    g_mutex_lock(&worker->lock);
    worker->request = NULL;
    g_cond_signal(&worker->has_progress);
}

static void serve(TreeWorker *worker)
{
    g_mutex_lock(&worker->lock);
    while (!worker->must_quit) {
        if (worker->started_pid) {
            pid_t pid = worker->started_pid;
            worker->started_pid = 0;
            collector_meet(worker->collector,
                           &(Observation){.pid = pid, .tid = pid, .is_live = true});
        } else if (!worker->is_held_back && worker->samples.length > 0) {
            place_next_sample(worker);
        } else if (!worker->is_held_back && worker->request) {
            answer_request(worker);
        } else {
            collector_rest(worker->collector);
            g_cond_wait(&worker->has_work, &worker->lock);
        }
    }
    g_mutex_unlock(&worker->lock);
}

static void *work(void *data)
{
    TreeWorker *worker = data;
    g_atomic_int_set(&worker->thread_id, gettid());
    CfgCache *cfgs = cfg_cache_new();
    worker->collector = collector_new(cfgs, &worker->options.collector);
    worker->code = code_map_new(cfgs);
    worker->trees = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)region_tree_free);
    serve(worker);
    g_hash_table_unref(worker->trees);
    code_map_free(worker->code);
    collector_free(worker->collector);
    cfg_cache_free(cfgs);
    return NULL;
}

TreeWorker *tree_worker_new(const RecorderOptions *options)
{
    TreeWorker *worker = g_new0(TreeWorker, 1);
    worker->options = *options;
    worker->is_live = options->is_live;
    worker->is_held_back = options->holds_back;
    worker->met_images = g_hash_table_new(NULL, NULL);
    g_mutex_init(&worker->lock);
    g_cond_init(&worker->has_work);
    g_cond_init(&worker->has_progress);
    worker->thread = thread_start("regions", work, worker);
    return worker;
}

void tree_worker_free(TreeWorker *worker)
{
    if (!worker)
        return;
    g_mutex_lock(&worker->lock);
    worker->must_quit = true;
    g_cond_signal(&worker->has_work);
    g_mutex_unlock(&worker->lock);
    g_thread_join(worker->thread);
    g_queue_clear_full(&worker->samples, (GDestroyNotify)queued_sample_free);
    g_hash_table_unref(worker->met_images);
    g_cond_clear(&worker->has_work);
    g_cond_clear(&worker->has_progress);
    g_mutex_clear(&worker->lock);
    g_free(worker);
}

pid_t tree_worker_thread_id(const TreeWorker *worker)
{
    return g_atomic_int_get(&worker->thread_id);
}

size_t tree_worker_backlog(TreeWorker *worker)
{
    g_mutex_lock(&worker->lock);
    size_t backlog = worker->backlog;
    g_mutex_unlock(&worker->lock);
    return backlog;
}

void tree_worker_await_backlog(TreeWorker *worker, size_t bytes)
{
    g_mutex_lock(&worker->lock);
    if (worker->backlog >= bytes) {
        worker->awaited_backlog = bytes;
        g_cond_signal(&worker->has_work);
    }
    while (worker->awaited_backlog)
        g_cond_wait(&worker->has_progress, &worker->lock);
    g_mutex_unlock(&worker->lock);
}

/* Its debug files may lie under the root of a process that is about to end. */
static bool meets_new_image(TreeWorker *worker, const QueuedSample *sample)
{
    bool is_new = false;
    for (int i = 0; i < sample->observation.frame_count; i++)
        if (i == 0 || sample->images[i] != sample->images[i - 1])
            is_new |= g_hash_table_add(worker->met_images, (void *)sample->images[i]);
    return is_new;
}

void tree_worker_submit(TreeWorker *worker, QueuedSample *sample)
{
    bool may_wait = worker->options.gathers && !meets_new_image(worker, sample);
    g_mutex_lock(&worker->lock);
    g_queue_push_tail(&worker->samples, sample);
    worker->backlog += sample->bytes;
    /* A replay comes as fast as it can be read, and waking for each sample would cost the most. */
    const guint replay_batch = 64;
    bool may_sleep = worker->samples.length == (worker->options.is_live ? 1 : replay_batch);
    if (worker->options.gathers)
        may_sleep = !may_wait || worker->backlog > GATHERED_BYTES;
    if (worker->is_held_back && worker->backlog > HELD_BACK_BYTES) {
        worker->is_held_back = false;
        may_sleep = true;
    }
    g_mutex_unlock(&worker->lock);
    if (may_sleep)
        g_cond_signal(&worker->has_work);
}

void tree_worker_meet(TreeWorker *worker, pid_t pid)
{
    g_mutex_lock(&worker->lock);
    worker->started_pid = pid;
    g_mutex_unlock(&worker->lock);
    g_cond_signal(&worker->has_work);
}

void tree_worker_end_live(TreeWorker *worker)
{
    g_mutex_lock(&worker->lock);
    worker->is_live = false;
    worker->end_ns = event_clock_ns();
    g_mutex_unlock(&worker->lock);
}

static void ask(TreeWorker *worker, Request *request)
{
    g_mutex_lock(&worker->lock);
    worker->request = request;
    worker->is_held_back = false;
    g_cond_signal(&worker->has_work);
    const RecorderOptions *options = &worker->options;
    guint total = worker->samples.length;
    while (worker->request) {
        if (options->on_catching_up)
            options->on_catching_up(options->context, total - worker->samples.length, total);
        g_cond_wait_until(&worker->has_progress, &worker->lock,
                          g_get_monotonic_time() + 100 * G_TIME_SPAN_MILLISECOND);
    }
    g_mutex_unlock(&worker->lock);
}

Profile *tree_worker_take(TreeWorker *worker, int group, const RunTimes *times, GArray *region_ids)
{
    Request request = {.group = group, .times = times, .region_ids = region_ids};
    ask(worker, &request);
    return request.profile;
}

void tree_worker_drop(TreeWorker *worker, int group)
{
    ask(worker, &(Request){.group = group});
}
