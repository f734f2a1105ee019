/* The tracer's thread, which takes snapshots and runs them as windows/schedule.c decides, and the
 * calls by which another thread tells it of questions and samples. */
#include "trace/tracer.h"

#include "common/thread.h"
#include "trace/windows/advance.h"
#include "trace/windows/schedule.h"

#include <math.h>
#include <sched.h>
#include <unistd.h>

enum { MAX_VISITS = 24, MAX_PROGRAMS = 256, EARLY_SNAPSHOTS = 6 };

/* What snapshots may cost the program. */
static const double PAUSE_SECONDS = 0.03, PAUSE_SHARE = 0.012, EARLY_PAUSE_SECONDS = 0.015;

static void set_history(SampleHistory *history, SampleHistory value)
{
    if (value.program)
        g_atomic_rc_box_acquire(value.program);
    g_clear_pointer(&history->program, traced_program_unref);
    *history = value;
}

static void request_free(void *data)
{
    TraceRequest *request = data;
    set_history(&request->shared, (SampleHistory){0});
    set_history(&request->seen, (SampleHistory){0});
    g_free(request);
}

static TraceTarget *target_of(Tracer *tracer, TracedProgram *program, GError **error)
{
    for (guint i = 0; i < tracer->targets->len; i++)
        if (((TraceTarget *)tracer->targets->pdata[i])->program == program)
            return tracer->targets->pdata[i];
    TraceTarget *target = target_new(program, tracer->options.owner_of, error);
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
    TraceTarget *target = target_of(tracer, program, &error);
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
    pid_t feeding_thread = tracer->feeding_thread;
    tracer->is_news = false;
    tracer->seconds = tracer->sampled_seconds;
    for (guint i = 0; i < tracer->requests->len; i++) {
        TraceRequest *request = tracer->requests->pdata[i];
        if (!request->seen.program && request->shared.program)
            g_ptr_array_add(tracer->host.requests, request);
        set_history(&request->seen, request->shared);
    }
    g_mutex_unlock(&tracer->lock);
    follow_processors(tracer, feeding_thread);
    if (newcomer && take_snapshot(tracer, newcomer, newcomer->tid, EARLY_PAUSE_SECONDS)) {
        g_mutex_lock(&tracer->lock);
        newcomer->was_met = false;
        g_mutex_unlock(&tracer->lock);
    }
    g_clear_pointer(&newcomer, traced_program_unref);
    return news;
}

static void take_wanted_snapshot(Tracer *tracer)
{
    uint64_t now = now_ns();
    for (guint i = 0; i < tracer->host.requests->len && tracer->visits->len < MAX_VISITS; i++) {
        TraceRequest *request = tracer->host.requests->pdata[i];
        const SampleHistory *seen = &request->seen;
        if (!schedule_wants_snapshot(tracer, request, now))
            continue;
        /* A request that already has an answer gets half the budget, to leave some for those that
         * have none. */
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
    tracer->host.is_hurried = schedule_has_backlog(tracer, news.horizon_ns);
    if (!news.end_ns)
        take_wanted_snapshot(tracer);
    return !news.must_quit && (!news.end_ns || now_ns() < news.end_ns + DEADLINE_NS);
}

static bool has_visit(const Tracer *tracer, const TraceTarget *target)
{
    for (guint i = 0; i < tracer->visits->len; i++)
        if (((const Visit *)tracer->visits->pdata[i])->target == target)
            return true;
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
                    : !schedule_needs_visit(tracer, visit);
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
    /* goes_on() may have read the news of the end, and none follows that. */
    while (!tracer->is_news && !tracer->end_ns && !tracer->must_quit &&
           g_cond_wait_until(&tracer->has_news, &tracer->lock, limit))
        continue;
    g_mutex_unlock(&tracer->lock);
}

static void *work(void *data)
{
    Tracer *tracer = data;
    for (News news = read_news(tracer); !news.must_quit; news = read_news(tracer)) {
        goes_on(tracer);
        Visit *visit = schedule_choose_visit(tracer, &news);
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

static GArray *copy_images(const TracerSample *sample)
{
    return g_array_append_vals(g_array_new(false, false, sizeof(LoadedImage)), sample->images,
                               sample->image_count);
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

static TracedProgram *program_of(Tracer *tracer, const TracerSample *sample)
{
    TracedProgram *program = g_hash_table_lookup(tracer->programs, GINT_TO_POINTER(sample->pid));
    const LoadedImage *known =
        program && program->images->len ? &g_array_index(program->images, LoadedImage, 0) : NULL;
    if (!program ||
        (known && (known->binary != sample->images->binary || known->bias != sample->images->bias)))
        program = add_program(tracer, sample->pid, sample->tid);
    if ((int)program->images->len != sample->image_count) {
        g_array_unref(program->images);
        program->images = copy_images(sample);
    }
    return program;
}

void tracer_meet(Tracer *tracer, const TracerSample *sample)
{
    if (!tracer->options.starts_early || !sample->is_live)
        return;
    g_mutex_lock(&tracer->lock);
    TracedProgram *program = sample->image_count ? program_of(tracer, sample)
                                                 : add_program(tracer, sample->pid, sample->tid);
    if (program->was_met || tracer->newcomer || tracer->early_snapshots == EARLY_SNAPSHOTS) {
        g_mutex_unlock(&tracer->lock);
        return;
    }
    program->was_met = true;
    tracer->early_snapshots++;
    tracer->newcomer = g_atomic_rc_box_acquire(program);
    tell_and_unlock(tracer);
}

/* Where several threads run the code, one is followed until its samples stop. */
static void note_sample(SampleHistory *seen, TracedProgram *program, const TracerSample *sample)
{
    seen->seconds += sample->seconds;
    if (seen->program != program || seen->tid != sample->tid) {
        if (seen->program && seen->last_ns + FRESH_SAMPLE_NS > sample->time_ns)
            return;
        set_history(
            seen, (SampleHistory){program, sample->tid, sample->time_ns, 0, seen->seconds, false});
    }
    seen->last_ns = MAX(seen->last_ns, sample->time_ns);
    seen->is_live = sample->is_live;
}

void tracer_add_sample(Tracer *tracer, const TracerSample *sample, TraceRequest *const *requests,
                       int count)
{
    g_mutex_lock(&tracer->lock);
    for (int i = 0; i < count; i++)
        note_sample(&requests[i]->shared, program_of(tracer, sample), sample);
    tracer->horizon_ns = MAX(tracer->horizon_ns, sample->time_ns);
    tracer->sampled_seconds += sample->seconds;
    tracer->is_crowded = sample->is_crowded;
    if (!tracer->feeding_thread)
        tracer->feeding_thread = gettid();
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
