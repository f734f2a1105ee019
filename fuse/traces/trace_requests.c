#include "fuse/traces/trace_requests.h"

#include "fuse/source/runtime_library.h"

static const double CORE_SHARE = 0.3, ENDLESS_CORE_SHARE = 0.001;

struct TraceRequests {
    Tracer *tracer; /* NULL where no snapshot may be taken */
    GMutex lock;
    GHashTable *loops;  /* TracedLoop by its header's CfgBlock, or by Cfg for a recursion */
    GHashTable *hinted; /* the set of headers whose free instructions the tracer has */
    GPtrArray *running;
};

typedef struct {
    const TraceReport *report;
    StorageNames *names; /* NULL until one is wanted */
} Namer;

static size_t read_snapshot(void *snapshot, uint64_t address, void *buffer, size_t size)
{
    return snapshot_read(snapshot, address, buffer, size);
}

static NamedStorage name_storage(void *context, const LoopFrame *loop, uint64_t address,
                                 uint64_t instruction)
{
    Namer *namer = context;
    if (!namer->names) {
        const TraceReport *report = namer->report;
        StoppedProcess process = {read_snapshot,
                                  report->snapshot,
                                  report->images,
                                  report->image_count,
                                  snapshot_program_counter(report->snapshot),
                                  .thread_pointer = snapshot_thread_pointer(report->snapshot)};
        snapshot_general_registers(report->snapshot, process.registers);
        namer->names = storage_names_new(&process);
    }
    return storage_names_find(namer->names, loop, address, instruction);
}

static void note_calls_made(TracedLoop *traced, const TraceReport *report, uint64_t bias)
{
    const GArray *from_code = traced->model ? traced->model->static_result.obligations : NULL;
    for (guint i = 0; from_code && i < from_code->len; i++) {
        uint64_t call = obligation_at(from_code, i)->call;
        if (call && g_hash_table_contains(report->calls_made, GSIZE_TO_POINTER(call + bias)))
            g_hash_table_add(traced->calls_made, (void *)obligation_at(from_code, i)->note);
    }
}

void trace_report_enter(TraceReport *report)
{
    Namer namer = {report, NULL};
    for (TraceAnswer *answer = report->answers; answer < report->answers + report->answer_count;
         answer++) {
        NamingContext naming = {name_storage, &namer, report->images, report->image_count,
                                answer->bias};
        answer->status = traced_loop_add(answer->owner, answer->result, &naming);
        note_calls_made(answer->owner, report, answer->bias);
    }
    storage_names_free(namer.names);
}

Dependence trace_report_describe(const TraceReport *report, const TraceAnswer *answer,
                                 const Conflict *conflict)
{
    Namer namer = {report, NULL};
    NamingContext scene = {name_storage, &namer, report->images, report->image_count, answer->bias};
    NamedStorage storage = traced_storage(answer->owner, conflict, answer->result->watch, &scene);
    storage_names_free(namer.names);
    return traced_dependence(answer->owner, conflict, &scene, &storage);
}

static void listen(void *context, TraceReport *report)
{
    TraceRequests *requests = context;
    g_mutex_lock(&requests->lock);
    trace_report_enter(report);
    g_mutex_unlock(&requests->lock);
}

CodeOwner trace_owner_of(const Binary *library)
{
    static const CodeOwner owners[] = {[RUNTIME_NONE] = OWNER_LIBRARY,
                                       [RUNTIME_SYSTEM] = OWNER_RUNTIME,
                                       [RUNTIME_OPENMP] = OWNER_RUNTIME};
    return runtime_is_loader(binary_path(library))
               ? OWNER_LOADER
               : owners[runtime_library_kind(binary_path(library))];
}

TraceRequests *trace_requests_new(const TraceRequestsOptions *options)
{
    TraceRequests *requests = g_new0(TraceRequests, 1);
    g_mutex_init(&requests->lock);
    requests->loops = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)traced_loop_free);
    requests->hinted = g_hash_table_new(NULL, NULL);
    requests->running = g_ptr_array_new();
    if (options->most_snapshots != 0)
        requests->tracer = tracer_new(&(TracerOptions){
            .listen = listen,
            .context = requests,
            .owner_of = trace_owner_of,
            .most_snapshots = options->most_snapshots,
            .core_share = options->is_endless ? ENDLESS_CORE_SHARE : CORE_SHARE,
            .starts_early = !options->is_endless,
        });
    return requests;
}

void trace_requests_free(TraceRequests *requests)
{
    if (!requests)
        return;
    tracer_free(requests->tracer);
    g_hash_table_unref(requests->loops);
    g_hash_table_unref(requests->hinted);
    g_ptr_array_unref(requests->running);
    g_mutex_clear(&requests->lock);
    g_free(requests);
}

static void *key_of(const Cfg *cfg, int loop)
{
    return loop == NO_LOOP ? (void *)cfg : (void *)&cfg->forest->loops[loop];
}

TracedLoop *trace_requests_find(TraceRequests *requests, const Cfg *cfg, int loop)
{
    return g_hash_table_lookup(requests->loops, key_of(cfg, loop));
}

static TracedLoop *ask(TraceRequests *requests, TracedLoop *traced, TraceQuestion question)
{
    question.owner = traced;
    traced->request = requests->tracer ? tracer_ask(requests->tracer, &question) : NULL;
    g_hash_table_insert(requests->loops, key_of(question.cfg, question.loop), traced);
    return traced;
}

TracedLoop *trace_requests_loop(TraceRequests *requests, const Cfg *cfg, int loop,
                                const LoopStatement *statement, const LoopModel *model,
                                bool needs_whole_entry)
{
    TracedLoop *known = trace_requests_find(requests, cfg, loop);
    if (known)
        return known;
    return ask(requests, traced_loop_new(cfg, statement, model),
               (TraceQuestion){.cfg = cfg,
                               .loop = loop,
                               .followed = model->hints.followed,
                               .exit_test = model->hints.exit_test,
                               .is_carried = loop_model_is_carried(model),
                               .needs_whole_entry = needs_whole_entry});
}

TracedLoop *trace_requests_recursion(TraceRequests *requests, const Cfg *cfg)
{
    TracedLoop *known = trace_requests_find(requests, cfg, NO_LOOP);
    return known ? known
                 : ask(requests, traced_loop_new(cfg, &(LoopStatement){0}, NULL),
                       (TraceQuestion){.cfg = cfg, .loop = NO_LOOP});
}

void trace_requests_add_model(TraceRequests *requests, const Cfg *cfg, const LoopModel *model)
{
    const GArray *addresses = model->hints.free_instructions;
    if (requests->tracer && addresses->len &&
        g_hash_table_add(requests->hinted, (char *)cfg->blocks + g_array_index(addresses, uint64_t,
                                                                               addresses->len - 1)))
        tracer_add_free_instructions(requests->tracer, cfg->binary, addresses);
}

void trace_requests_note_running(TraceRequests *requests, const TracedLoop *traced)
{
    if (traced->request && !g_ptr_array_find(requests->running, traced->request, NULL))
        g_ptr_array_add(requests->running, traced->request);
}

/* Until the program's own code runs, the loader may not have placed its libraries. */
static bool is_in_program(const Observation *observation)
{
    for (int i = 0; observation->image_count && i + 1 < observation->frame_count; i++)
        if (observation->frames[i].binary &&
            observation->frames[i].binary == observation->images->binary)
            return true;
    return false;
}

static TracerSample tracer_sample_of(const Observation *observation)
{
    return (TracerSample){observation->pid,     observation->tid,       observation->time_ns,
                          observation->seconds, observation->images,    observation->image_count,
                          observation->is_live, observation->is_crowded};
}

void trace_requests_start_sample(TraceRequests *requests, const Observation *observation)
{
    TracerSample sample = tracer_sample_of(observation);
    if (requests->tracer && (observation->frame_count == 0 || is_in_program(observation)))
        tracer_meet(requests->tracer, &sample);
}

void trace_requests_end_sample(TraceRequests *requests, const Observation *observation)
{
    TracerSample sample = tracer_sample_of(observation);
    if (requests->tracer && observation->image_count)
        tracer_add_sample(requests->tracer, &sample,
                          (TraceRequest *const *)requests->running->pdata,
                          (int)requests->running->len);
    g_ptr_array_set_size(requests->running, 0);
}

void trace_requests_finish(TraceRequests *requests, uint64_t end_ns)
{
    if (requests->tracer)
        tracer_finish(requests->tracer, end_ns);
}

void trace_requests_lock(TraceRequests *requests)
{
    g_mutex_lock(&requests->lock);
}

void trace_requests_unlock(TraceRequests *requests)
{
    g_mutex_unlock(&requests->lock);
}

const char *trace_requests_obstacle(const TraceRequests *requests, const TracedLoop *traced)
{
    if (traced->entries && !traced->compared)
        return "no traced entry had a second iteration";
    return reason_printf("%s, but `kremperf verify` can settle it",
                         requests->tracer ? tracer_obstacle(traced->request)
                                          : "no snapshot was allowed");
}

int trace_requests_take_snapshot_count(TraceRequests *requests)
{
    return requests->tracer ? tracer_take_snapshot_count(requests->tracer) : 0;
}
