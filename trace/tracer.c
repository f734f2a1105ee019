/* The tracer's thread, and its policy: when a snapshot is worth what it costs the program, and
 * which snapshot runs. Each request goes to the newest snapshot that its code has run in. */
#include "trace/windows/advance.h"

#include "common/thread.h"
#include "trace/tracer.h"

#include <math.h>
#include <sched.h>
#include <unistd.h>

enum {
    MAX_VISITS = 24,
    MAX_PROGRAMS = 256,
    EARLY_SNAPSHOTS = 6,
    MS = 1000000,
    /* A snapshot runs natively for so long rather than have a new one taken. */
    NEAR_NS = 250 * MS,
    FRESH_SIGHTING_NS = 50 * MS,
    PHASE_GAP_NS = 15 * MS,
    /* After the program's end: for spreading windows, and for loops that have had none. */
    SPREADING_NS = 200 * MS,
    DEADLINE_NS = 700 * MS,
};

/* What snapshots may cost the program, and the tracer's own time before `core_share` applies. */
static const double PAUSE_SECONDS = 0.03, PAUSE_SHARE = 0.012, EARLY_PAUSE_SECONDS = 0.015;
static const double HEAD_START_SECONDS = 3, REPEAT_PART = 0.1, CORE_TO_PROGRAM_TIME = 20;
/* Of the run so far. The bar stops rising, so that code which turns hot late is seen. */
static const double OPEN_SHARE = 0.003, SETTLED_SHARE = 0.02, LONG_RUN_SECONDS = 30;
/* How much higher it is while a snapshot lags, so that the hottest code is reached in time. */
static const double HURRY = 8;

struct Tracer {
    TracerOptions options;
    GThread *thread;

    GMutex lock; /* guards the fields down to the next blank line */
    GCond has_news;
    GPtrArray *requests;
    GHashTable *programs; /* by pid */
    GArray *free_instructions;
    TracedProgram *newcomer;
    uint64_t horizon_ns, end_ns;
    double sighted_seconds;
    pid_t sighting_thread;
    bool is_crowded, is_news, must_quit;
    int early_snapshots, unreported_snapshots;

    VisitHost host;
    GPtrArray *visits, *targets; /* the oldest first */
    uint64_t start_ns;
    double seconds; /* of all samples */
    double paused_seconds, latest_cost, busy_seconds;
    int snapshots;
    bool is_behind;
    cpu_set_t processors;
};

static uint64_t now_ns(void)
{
    return (uint64_t)g_get_monotonic_time() * 1000;
}

static double elapsed_seconds(const Tracer *tracer)
{
    return (double)(now_ns() - tracer->start_ns) * 1e-9;
}

static void set_sightings(Sightings *sightings, Sightings value)
{
    if (value.program)
        g_atomic_rc_box_acquire(value.program);
    g_clear_pointer(&sightings->program, traced_program_unref);
    *sightings = value;
}

static void request_free(void *data)
{
    TraceRequest *request = data;
    set_sightings(&request->shared, (Sightings){0});
    set_sightings(&request->seen, (Sightings){0});
    g_free(request);
}

static int compare_hotter(const void *first, const void *second)
{
    double left = (*(TraceRequest *const *)first)->seen.seconds,
           right = (*(TraceRequest *const *)second)->seen.seconds;
    return (left < right) - (left > right);
}

/* What the thread goes by until it next looks. */
typedef struct {
    uint64_t horizon_ns, end_ns;
    bool is_crowded, must_quit;
} News;

static Target *target_of(Tracer *tracer, TracedProgram *program, GError **error)
{
    for (guint i = 0; i < tracer->targets->len; i++)
        if (((Target *)tracer->targets->pdata[i])->program == program)
            return tracer->targets->pdata[i];
    Target *target = target_new(program, tracer->options.owner_of, error);
    if (target)
        g_ptr_array_add(tracer->targets, target);
    return target;
}

/* Returns why none was taken, or NULL. */
static const char *take_snapshot(Tracer *tracer, TracedProgram *program, pid_t tid, double budget)
{
    if (program->refusal)
        return program->refusal;
    if (tracer->snapshots == tracer->options.most_snapshots)
        return "the snapshots that --probe-budget allows were spent";
    double cost = tracer->latest_cost = snapshot_cost(program->pid);
    if (!(cost <= budget))
        return isinf(cost) ? "the machine has too little memory for a snapshot"
                           : "a snapshot would have held the program up for too long";
    g_autoptr(GError) error = NULL;
    Target *target = target_of(tracer, program, &error);
    uint64_t time_ns = now_ns();
    Snapshot *snapshot = target ? snapshot_take(program->pid, tid, &error) : NULL;
    if (!snapshot) {
        g_autofree char *text =
            g_strdup_printf("no snapshot was taken, because %s", error->message);
        if (!target || error->code == SNAPSHOT_ERROR_REFUSED)
            program->refusal = g_intern_string(text);
        return g_intern_string(text);
    }
    tracer->paused_seconds += cost;
    g_debug("snapshot of %d, for at most %.1f ms of its time", program->pid, cost * 1e3);
    tracer->snapshots++;
    g_atomic_int_inc(&tracer->unreported_snapshots);
    g_ptr_array_add(tracer->visits, visit_new(target, snapshot, tid, time_ns));
    return NULL;
}

static void follow_processors(Tracer *tracer, pid_t thread)
{
    cpu_set_t processors;
    if (thread && sched_getaffinity(thread, sizeof processors, &processors) == 0 &&
        !CPU_EQUAL(&processors, &tracer->processors))
        sched_setaffinity(0, sizeof processors, (tracer->processors = processors, &processors));
}

static News read_news(Tracer *tracer)
{
    g_mutex_lock(&tracer->lock);
    News news = {tracer->horizon_ns, tracer->end_ns, tracer->is_crowded, tracer->must_quit};
    TracedProgram *newcomer = g_steal_pointer(&tracer->newcomer);
    pid_t sighting_thread = tracer->sighting_thread;
    tracer->is_news = false;
    tracer->seconds = tracer->sighted_seconds;
    for (guint i = 0; i < tracer->requests->len; i++) {
        TraceRequest *request = tracer->requests->pdata[i];
        if (!request->seen.program && request->shared.program)
            g_ptr_array_add(tracer->host.requests, request);
        set_sightings(&request->seen, request->shared);
    }
    g_mutex_unlock(&tracer->lock);
    follow_processors(tracer, sighting_thread);
    if (newcomer && take_snapshot(tracer, newcomer, newcomer->tid, EARLY_PAUSE_SECONDS)) {
        g_mutex_lock(&tracer->lock);
        newcomer->was_met = false;
        g_mutex_unlock(&tracer->lock);
    }
    g_clear_pointer(&newcomer, traced_program_unref);
    return news;
}

/* Its position is a guess, which gets less sure as it runs. */
static bool can_serve(const Visit *visit, const TraceRequest *request)
{
    const Sightings *seen = &request->seen;
    return !visit->end && visit->target->program == seen->program && visit->tid == seen->tid &&
           visit->start_ns <= seen->last_ns &&
           visit->position_ns <= 2 * seen->last_ns - visit->start_ns + FRESH_SIGHTING_NS;
}

static Visit *visit_for(const Tracer *tracer, const TraceRequest *request)
{
    Visit *newest = NULL;
    for (guint i = 0; i < tracer->visits->len; i++) {
        Visit *visit = tracer->visits->pdata[i];
        if (!visit->end && g_hash_table_contains(visit->long_entries, request))
            return visit;
        newest = can_serve(visit, request) ? visit : newest;
    }
    return newest;
}

/* Running natively takes the spare core's time, and a new snapshot takes the program's. */
static bool is_near(const Tracer *tracer, const Visit *visit, const TraceRequest *request)
{
    double reach = tracer->busy_seconds < HEAD_START_SECONDS / 3
                       ? NEAR_NS
                       : fmin(tracer->latest_cost * 1e9 * CORE_TO_PROGRAM_TIME, NEAR_NS);
    return MAX(request->due_ns, request->seen.first_ns) <= visit->position_ns + (uint64_t)reach;
}

static bool has_time(const Tracer *tracer, const TraceRequest *request)
{
    double share = tracer->options.core_share * (request_is_open(request) ? 1 : REPEAT_PART);
    double head_start = HEAD_START_SECONDS / (request_is_open(request) ? 1 : 2);
    return tracer->busy_seconds < head_start + share * elapsed_seconds(tracer);
}

/* A colder request has no window of its own, and is served by those that pass through it. */
static bool is_hot(const Tracer *tracer, const TraceRequest *request)
{
    bool is_open = request_is_open(request);
    double share = (is_open ? OPEN_SHARE : SETTLED_SHARE) * (tracer->is_behind ? HURRY : 1);
    return request->seen.seconds >= share * MIN(tracer->seconds, LONG_RUN_SECONDS);
}

static bool is_waiting(const Tracer *tracer, const TraceRequest *request)
{
    return !request_is_done(request) && is_hot(tracer, request) &&
           request->due_ns <= request->seen.last_ns && has_time(tracer, request);
}

/* The next sample will tell whether it serves. */
static bool has_newer_visit(const Tracer *tracer, const Sightings *seen)
{
    const Visit *newest =
        tracer->visits->len ? tracer->visits->pdata[tracer->visits->len - 1] : NULL;
    return newest && newest->start_ns > seen->last_ns;
}

/* Code that has stopped running still waits for its first window. */
static bool has_backlog(const Tracer *tracer, uint64_t horizon_ns)
{
    for (guint i = 0; i < tracer->host.requests->len; i++) {
        const TraceRequest *request = tracer->host.requests->pdata[i];
        if (request_is_open(request) && request->seen.last_ns + PHASE_GAP_NS < horizon_ns &&
            request->failures == 0 && is_waiting(tracer, request) && visit_for(tracer, request))
            return true;
    }
    return false;
}

static bool wants_snapshot(const Tracer *tracer, const TraceRequest *request, uint64_t now)
{
    const Sightings *seen = &request->seen;
    if (!is_waiting(tracer, request) || !seen->is_live || now < request->retry_ns ||
        seen->last_ns + FRESH_SIGHTING_NS < now || has_newer_visit(tracer, seen))
        return false;
    const Visit *visit = visit_for(tracer, request);
    if (!visit)
        return request_is_open(request) || !tracer->host.is_hurried;
    if (g_hash_table_contains(visit->long_entries, request))
        return false;
    if (request_is_open(request) && tracer->host.is_hurried && visit->start_ns < seen->first_ns)
        return visit->position_ns + PHASE_GAP_NS < seen->first_ns;
    return !is_near(tracer, visit, request) && !tracer->host.is_hurried;
}

static void take_wanted_snapshot(Tracer *tracer)
{
    uint64_t now = now_ns();
    for (guint i = 0; i < tracer->host.requests->len && tracer->visits->len < MAX_VISITS; i++) {
        TraceRequest *request = tracer->host.requests->pdata[i];
        const Sightings *seen = &request->seen;
        if (!wants_snapshot(tracer, request, now))
            continue;
        /* A second look may not spend what a first one will need. */
        double budget = (PAUSE_SECONDS + PAUSE_SHARE * elapsed_seconds(tracer)) /
                            (request_is_open(request) ? 1 : 2) -
                        tracer->paused_seconds;
        const char *obstacle = take_snapshot(tracer, seen->program, seen->tid, budget);
        request->retry_ns = now + ((uint64_t)10 * MS << MIN(request->snapshots, 12));
        request->snapshots++;
        if (obstacle)
            request_set_obstacle(request, obstacle);
        return;
    }
}

static bool goes_on(void *context)
{
    Tracer *tracer = context;
    News news = read_news(tracer);
    tracer->host.is_hurried = has_backlog(tracer, news.horizon_ns);
    if (!news.end_ns)
        take_wanted_snapshot(tracer);
    return !news.must_quit && (!news.end_ns || now_ns() < news.end_ns + DEADLINE_NS);
}

static bool is_worth_running(const Tracer *tracer, const Visit *visit, const TraceRequest *request,
                             const News *news)
{
    bool is_open = request_is_open(request);
    if (!is_open && tracer->host.is_hurried)
        return false;
    uint64_t distance = MAX(request->seen.first_ns, visit->position_ns) - visit->position_ns;
    uint64_t limit = is_open && request->failures == 0 ? DEADLINE_NS : SPREADING_NS;
    if (news->end_ns ? now_ns() + distance > news->end_ns + limit
                     : visit->position_ns > news->horizon_ns)
        return false;
    if (g_hash_table_contains(visit->long_entries, request))
        return has_time(tracer, request);
    return is_waiting(tracer, request) && (is_open || is_near(tracer, visit, request));
}

/* The time that a window would settle, for each second that seeking it has taken. */
static double promise_of(const TraceRequest *request)
{
    const double window_seconds = 0.01, first_window_weight = 1e6;
    return request->seen.seconds / (window_seconds + request->seek_seconds) *
           (request_is_open(request) ? first_window_weight : 1);
}

/* Returns the visit of the most promising request. */
static Visit *assign_requests(Tracer *tracer, const News *news)
{
    Visit *chosen = NULL;
    double best = 0;
    g_ptr_array_sort(tracer->host.requests, compare_hotter);
    for (guint i = 0; i < tracer->visits->len; i++)
        g_ptr_array_set_size(((Visit *)tracer->visits->pdata[i])->assigned, 0);
    for (guint i = 0; i < tracer->host.requests->len; i++) {
        TraceRequest *request = tracer->host.requests->pdata[i];
        Visit *visit = visit_for(tracer, request);
        if (visit && request_is_done(request))
            g_hash_table_remove(visit->long_entries, request);
        if (!visit || request_is_done(request) || !is_worth_running(tracer, visit, request, news))
            continue;
        g_ptr_array_add(visit->assigned, request);
        if (promise_of(request) > best)
            chosen = visit, best = promise_of(request);
    }
    return chosen;
}

static Visit *choose_visit(Tracer *tracer, const News *news)
{
    tracer->is_behind = true;
    Visit *visit = assign_requests(tracer, news);
    if (visit && visit->position_ns + NEAR_NS < news->horizon_ns)
        return visit;
    tracer->is_behind = false;
    return assign_requests(tracer, news);
}

static bool has_visit(const Tracer *tracer, const Target *target)
{
    for (guint i = 0; i < tracer->visits->len; i++)
        if (((const Visit *)tracer->visits->pdata[i])->target == target)
            return true;
    return false;
}

static bool has_use(const Tracer *tracer, const Visit *visit)
{
    for (guint i = 0; i < tracer->host.requests->len; i++) {
        const TraceRequest *request = tracer->host.requests->pdata[i];
        if ((is_waiting(tracer, request) || g_hash_table_contains(visit->long_entries, request)) &&
            visit_for(tracer, request) == visit)
            return true;
    }
    return false;
}

/* A snapshot that lives on makes the program copy each page that it writes. */
static void drop_spent_visits(Tracer *tracer)
{
    const uint64_t longest_rest_ns = (uint64_t)(HEAD_START_SECONDS * 1e9);
    for (guint i = tracer->visits->len; i-- > 0;) {
        const Visit *visit = tracer->visits->pdata[i];
        for (guint j = 0; visit->end && j < visit->assigned->len; j++) {
            g_autofree char *text = g_strdup_printf("its snapshot stopped, because %s", visit->end);
            request_set_obstacle(visit->assigned->pdata[j], text);
        }
        if (visit->end)
            g_debug("snapshot stopped, because %s", visit->end);
        bool is_last = i + 1 == tracer->visits->len;
        bool is_spent =
            is_last ? visit->position_ns + longest_rest_ns < now_ns() && !visit->assigned->len
                    : !has_use(tracer, visit);
        if (visit->end || is_spent)
            g_ptr_array_remove_index(tracer->visits, i);
    }
    for (guint i = tracer->targets->len; i-- > 0;)
        if (i + 1 < tracer->targets->len && !has_visit(tracer, tracer->targets->pdata[i]))
            g_ptr_array_remove_index(tracer->targets, i);
}

static void advance(Tracer *tracer, Visit *visit)
{
    g_mutex_lock(&tracer->lock);
    target_update(visit->target, visit->target->program->images, tracer->free_instructions);
    g_mutex_unlock(&tracer->lock);
    if (!tracer->host.shadow)
        tracer->host.shadow = shadow_new(SHADOW_CAP_BYTES);
    if (!tracer->host.shadow) {
        visit->end = "there was no memory for its shadow";
        return;
    }
    double start = visit_processor_seconds(visit);
    visit_advance(visit, &tracer->host);
    tracer->busy_seconds += fmax(visit_processor_seconds(visit) - start, 0);
}

static void rest(Tracer *tracer)
{
    if (tracer->visits->len == 0)
        g_clear_pointer(&tracer->host.shadow, shadow_free);
    gint64 limit = g_get_monotonic_time() + (tracer->visits->len ? 1 : 100) * G_TIME_SPAN_SECOND;
    g_mutex_lock(&tracer->lock);
    while (!tracer->is_news && g_cond_wait_until(&tracer->has_news, &tracer->lock, limit))
        continue;
    g_mutex_unlock(&tracer->lock);
}

static void *work(void *data)
{
    Tracer *tracer = data;
    for (News news = read_news(tracer); !news.must_quit; news = read_news(tracer)) {
        goes_on(tracer);
        Visit *visit = choose_visit(tracer, &news);
        if (news.end_ns && (!visit || now_ns() >= news.end_ns + DEADLINE_NS))
            break;
        bool has_core = news.end_ns || !news.is_crowded;
        if (visit && has_core)
            advance(tracer, visit);
        drop_spent_visits(tracer);
        if (!visit || !has_core)
            rest(tracer);
    }
    g_ptr_array_set_size(tracer->visits, 0);
    g_ptr_array_set_size(tracer->targets, 0);
    g_clear_pointer(&tracer->host.shadow, shadow_free);
    return NULL;
}

Tracer *tracer_new(const TracerOptions *options)
{
    Tracer *tracer = g_new0(Tracer, 1);
    tracer->options = *options;
    g_mutex_init(&tracer->lock);
    g_cond_init(&tracer->has_news);
    tracer->requests = g_ptr_array_new_with_free_func(request_free);
    tracer->programs =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)traced_program_unref);
    tracer->free_instructions = g_array_new(false, false, sizeof(FreeInstruction));
    tracer->host = (VisitHost){&tracer->options, NULL, g_ptr_array_new(), false, goes_on, tracer};
    tracer->visits = g_ptr_array_new_with_free_func((GDestroyNotify)visit_free);
    tracer->targets = g_ptr_array_new_with_free_func((GDestroyNotify)target_free);
    tracer->start_ns = now_ns();
    tracer->thread = thread_start("tracer", work, tracer);
    return tracer;
}

static void tell_and_unlock(Tracer *tracer)
{
    tracer->is_news = true;
    g_mutex_unlock(&tracer->lock);
    g_cond_signal(&tracer->has_news);
}

void tracer_finish(Tracer *tracer, uint64_t end_ns)
{
    g_mutex_lock(&tracer->lock);
    tracer->end_ns = end_ns;
    tell_and_unlock(tracer);
    g_clear_pointer(&tracer->thread, g_thread_join);
}

void tracer_free(Tracer *tracer)
{
    if (!tracer)
        return;
    g_mutex_lock(&tracer->lock);
    tracer->must_quit = true;
    tell_and_unlock(tracer);
    g_clear_pointer(&tracer->thread, g_thread_join);
    g_ptr_array_unref(tracer->visits);
    g_ptr_array_unref(tracer->targets);
    g_ptr_array_unref(tracer->host.requests);
    g_ptr_array_unref(tracer->requests);
    g_clear_pointer(&tracer->newcomer, traced_program_unref);
    g_hash_table_unref(tracer->programs);
    g_array_unref(tracer->free_instructions);
    g_cond_clear(&tracer->has_news);
    g_mutex_clear(&tracer->lock);
    g_free(tracer);
}

TraceRequest *tracer_ask(Tracer *tracer, const TraceQuestion *question)
{
    TraceRequest *request = g_new0(TraceRequest, 1);
    request->question = *question;
    g_mutex_lock(&tracer->lock);
    g_ptr_array_add(tracer->requests, request);
    g_mutex_unlock(&tracer->lock);
    return request;
}

void tracer_add_free_instructions(Tracer *tracer, Binary *binary, const GArray *addresses)
{
    g_mutex_lock(&tracer->lock);
    for (guint i = 0; i < addresses->len; i++)
        g_array_append_vals(tracer->free_instructions,
                            &(FreeInstruction){binary, g_array_index(addresses, uint64_t, i)}, 1);
    g_mutex_unlock(&tracer->lock);
}

static GArray *copy_images(const Sighting *sighting)
{
    return g_array_append_vals(g_array_new(false, false, sizeof(LoadedImage)), sighting->images,
                               sighting->image_count);
}

static TracedProgram *add_program(Tracer *tracer, pid_t pid, pid_t tid)
{
    if (g_hash_table_size(tracer->programs) == MAX_PROGRAMS)
        g_hash_table_remove_all(tracer->programs);
    TracedProgram *program = g_atomic_rc_box_new0(TracedProgram);
    *program =
        (TracedProgram){pid, tid, g_array_new(false, false, sizeof(LoadedImage)), false, NULL};
    g_hash_table_insert(tracer->programs, GINT_TO_POINTER(pid), program);
    return program;
}

static TracedProgram *program_of(Tracer *tracer, const Sighting *sighting)
{
    TracedProgram *program = g_hash_table_lookup(tracer->programs, GINT_TO_POINTER(sighting->pid));
    const LoadedImage *known =
        program && program->images->len ? &g_array_index(program->images, LoadedImage, 0) : NULL;
    if (!program || (known && (known->binary != sighting->images->binary ||
                               known->bias != sighting->images->bias)))
        program = add_program(tracer, sighting->pid, sighting->tid);
    if ((int)program->images->len != sighting->image_count) {
        g_array_unref(program->images);
        program->images = copy_images(sighting);
    }
    return program;
}

void tracer_meet(Tracer *tracer, const Sighting *sighting)
{
    if (!tracer->options.starts_early || !sighting->is_live)
        return;
    g_mutex_lock(&tracer->lock);
    TracedProgram *program = sighting->image_count
                                 ? program_of(tracer, sighting)
                                 : add_program(tracer, sighting->pid, sighting->tid);
    if (program->was_met || tracer->newcomer || tracer->early_snapshots == EARLY_SNAPSHOTS) {
        g_mutex_unlock(&tracer->lock);
        return;
    }
    program->was_met = true;
    tracer->early_snapshots++;
    tracer->newcomer = g_atomic_rc_box_acquire(program);
    tell_and_unlock(tracer);
}

/* Of the threads that run some code, one is kept to for as long as it does. */
static void note_sighting(Sightings *seen, TracedProgram *program, const Sighting *sighting)
{
    seen->seconds += sighting->seconds;
    if (seen->program != program || seen->tid != sighting->tid) {
        if (seen->program && seen->last_ns + FRESH_SIGHTING_NS > sighting->time_ns)
            return;
        set_sightings(
            seen, (Sightings){program, sighting->tid, sighting->time_ns, 0, seen->seconds, false});
    }
    seen->last_ns = MAX(seen->last_ns, sighting->time_ns);
    seen->is_live = sighting->is_live;
}

void tracer_sight(Tracer *tracer, const Sighting *sighting, TraceRequest *const *requests,
                  int count)
{
    g_mutex_lock(&tracer->lock);
    for (int i = 0; i < count; i++)
        note_sighting(&requests[i]->shared, program_of(tracer, sighting), sighting);
    tracer->horizon_ns = MAX(tracer->horizon_ns, sighting->time_ns);
    tracer->sighted_seconds += sighting->seconds;
    tracer->is_crowded = sighting->is_crowded;
    if (!tracer->sighting_thread)
        tracer->sighting_thread = gettid();
    if (tracer->requests->len)
        tell_and_unlock(tracer);
    else
        g_mutex_unlock(&tracer->lock);
}

const char *tracer_obstacle(const TraceRequest *request)
{
    const char *obstacle = __atomic_load_n(&request->obstacle, __ATOMIC_SEQ_CST);
    return obstacle ? obstacle : "the run ended before a snapshot reached it";
}

int tracer_take_snapshot_count(Tracer *tracer)
{
    return g_atomic_int_and((guint *)&tracer->unreported_snapshots, 0);
}
