/* Decides which loops are worth the analysis, and when. The first look at a hot loop is a one-off
 * cost; after that, each loop may spend only a small share of the time that it was sampled for. */
#include "fuse/verdict/collector.h"

#include "fuse/evidence/proof.h"
#include "fuse/traces/trace_requests.h"
#include "fuse/verdict/sampled_loop.h"
#include "sampler/thread_clock.h"

#include <math.h>

enum {
    FEWEST_SAMPLES = 2,
    FREE_CHECKS = 4,
    CHECKS_BEFORE_TRACE = 2, /* a later sample may hold what the first lacked */
};

#define HOT_SHARE 0.002
/* Each allowance is some seconds at first, and then a share of the loop's own time. */
#define EARLY_CHECK_SHARE 0.1
#define EARLY_CHECK_SECONDS 0.012
#define CHECK_SHARE 0.0003
/* For all the functions of a program together, beyond which only very hot ones are taken on. */
#define MODEL_SECONDS 0.4
#define VERY_HOT_SHARE 0.02
#define ALWAYS_HOT_SECONDS 5 /* or a program that came late to a long recording never would be */
#define ENDLESS_SCALE 0.05   /* what becomes of the long-run shares where samples never stop */
#define ENDLESS_HEAD_START_SECONDS 3000
#define LATE_SECONDS 0.06
#define TASK_SECONDS 0.06 /* for all functions together, and then CHECK_SHARE of the run */

struct Collector {
    ModelCache *models;
    TraceRequests *traces;
    Prover *prover;
    bool may_read;
    GPtrArray *loops;
    double seconds; /* of all samples */
    CfgCache *cfgs;
    double task_seconds, late_seconds, spent_seconds;
    double allowance_scale, endless_share;
    gint64 start_time;
};

Collector *collector_new(CfgCache *cfgs, const CollectorOptions *options)
{
    Collector *collector = g_new0(Collector, 1);
    collector->models = model_cache_new(cfgs);
    collector->prover = prover_new(cfgs, collector->models);
    collector->traces = trace_requests_new(
        &(TraceRequestsOptions){options->probe_budget, options->endless_share > 0});
    collector->may_read = options->probe_budget != 0;
    collector->cfgs = cfgs;
    collector->loops = g_ptr_array_new_with_free_func((GDestroyNotify)sampled_loop_free);
    collector->allowance_scale = options->endless_share > 0 ? ENDLESS_SCALE : 1;
    collector->endless_share = options->endless_share;
    collector->start_time = g_get_monotonic_time();
    return collector;
}

void collector_free(Collector *collector)
{
    if (!collector)
        return;
    prover_free(collector->prover);
    trace_requests_free(collector->traces);
    g_ptr_array_unref(collector->loops);
    model_cache_free(collector->models);
    g_free(collector);
}

SampledLoop *collector_add_loop(Collector *collector, const Cfg *cfg, int loop,
                                const LoopStatement *statement)
{
    SampledLoop *sampled_loop = sampled_loop_new(cfg, loop, statement);
    g_ptr_array_add(collector->loops, sampled_loop);
    return sampled_loop;
}

/* The loops' own allowances add up without limit in a program that has many. */
static bool is_overspent(const Collector *collector)
{
    double seconds = (double)(g_get_monotonic_time() - collector->start_time) / G_USEC_PER_SEC;
    return collector->endless_share > 0 &&
           collector->spent_seconds >
               collector->endless_share * (ENDLESS_HEAD_START_SECONDS + seconds);
}

typedef struct {
    double own, models;
} StartTimes;

static StartTimes start_watch(const Collector *collector)
{
    return (StartTimes){rough_own_seconds(), model_cache_seconds(collector->models)};
}

/* Returns the time taken, less the one-off building of models, which no one loop should pay for. */
static double stop_watch(Collector *collector, StartTimes start)
{
    StartTimes now = start_watch(collector);
    collector->spent_seconds += now.own - start.own;
    return now.own - start.own - (now.models - start.models);
}

/* A loop must be safe wherever it is called from, so one that is hot anywhere is hot everywhere. */
static bool is_hot(const Collector *collector, const SampledLoop *sampled_loop)
{
    double share =
        model_cache_seconds(collector->models) < MODEL_SECONDS ? HOT_SHARE : VERY_HOT_SHARE;
    return sampled_loop->model ||
           model_cache_has_loop(collector->models, sampled_loop->cfg, sampled_loop->loop) ||
           (sampled_loop->samples >= FEWEST_SAMPLES &&
            sampled_loop->seconds >= MIN(share * collector->seconds, ALWAYS_HOT_SECONDS));
}

static void check(Collector *collector, const Observation *observation, const ActiveLoop *active)
{
    SampledLoop *sampled_loop = active->sampled_loop;
    double sampled = sampled_loop->seconds;
    bool adds_nothing = observation->frames[0].known_registers == 0 && sampled_loop->model;
    adds_nothing |= sampled_loop->need == NEEDS_TRACE && sampled_loop->checks >= FREE_CHECKS;
    if (adds_nothing || !is_hot(collector, sampled_loop) || is_overspent(collector) ||
        (sampled_loop->checks >= FREE_CHECKS &&
         sampled_loop->check_seconds >
             MIN(EARLY_CHECK_SHARE * sampled,
                 EARLY_CHECK_SECONDS + collector->allowance_scale * CHECK_SHARE * sampled)))
        return;
    StartTimes watch = start_watch(collector);
    bool had_model = sampled_loop->model;
    sampled_loop_check(sampled_loop, collector->models, observation, active->frame,
                       collector->may_read);
    if (!had_model)
        trace_requests_add_model(collector->traces, sampled_loop->cfg, sampled_loop->model);
    double spent = stop_watch(collector, watch);
    /* The first checks also read debug information. */
    sampled_loop->check_seconds += sampled_loop->checks > 2 ? spent : 0;
}

static void ask_for_trace(Collector *collector, const SampledLoop *sampled_loop)
{
    if (sampled_loop->need == NEEDS_NOTHING ||
        (sampled_loop->need == NEEDS_VALUES && sampled_loop->checks < CHECKS_BEFORE_TRACE &&
         !trace_requests_find(collector->traces, sampled_loop->cfg, sampled_loop->loop)))
        return;
    bool needs_whole_entry =
        (sampled_loop->entries.trip_entries == 0 && isnan(sampled_loop->model->trips)) ||
        obligations_have_provisional(sampled_loop->model->static_result.obligations);
    trace_requests_note_running(collector->traces,
                                trace_requests_loop(collector->traces, sampled_loop->cfg,
                                                    sampled_loop->loop, &sampled_loop->statement,
                                                    sampled_loop->model, needs_whole_entry));
}

void collector_meet(Collector *collector, const Observation *observation)
{
    trace_requests_start_sample(collector->traces, observation);
}

void collector_observe(Collector *collector, const Observation *observation,
                       const ActiveLoop *loops, int loop_count)
{
    collector->seconds += observation->seconds;
    for (int i = loop_count - 1; i >= 0; i--) {
        loops[i].sampled_loop->samples++;
        loops[i].sampled_loop->seconds += observation->seconds;
        check(collector, observation, &loops[i]);
        ask_for_trace(collector, loops[i].sampled_loop);
    }
    trace_requests_end_sample(collector->traces, observation);
}

void collector_observe_tasks(Collector *collector, SampledFunction *sampled_function,
                             const Observation *observation, const ActiveFunction *active)
{
    TaskExaminer examiner = {collector->cfgs, collector->models};
    bool is_wanted = sampled_function_count(sampled_function, &examiner, observation, active);
    if (sampled_function_recursion(sampled_function))
        trace_requests_note_running(
            collector->traces,
            trace_requests_recursion(collector->traces,
                                     sampled_function_recursion(sampled_function)));
    if (!is_wanted || is_overspent(collector) ||
        collector->task_seconds >
            TASK_SECONDS + collector->allowance_scale * CHECK_SHARE * collector->seconds)
        return;
    StartTimes watch = start_watch(collector);
    sampled_function_examine(sampled_function, &examiner, observation, active);
    collector->task_seconds += stop_watch(collector, watch);
}

void collector_rest(Collector *collector)
{
    if (collector->endless_share > 0)
        model_cache_rest(collector->models);
}

void collector_finish(Collector *collector, uint64_t end_ns)
{
    trace_requests_finish(collector->traces, end_ns);
}

/* A cold loop is analysed at the end if its function's graph is already built. */
static void model_late(Collector *collector, SampledLoop *sampled_loop)
{
    double start = rough_own_seconds();
    if (!sampled_loop->model && collector->late_seconds <= LATE_SECONDS &&
        model_cache_has_graph(collector->models, sampled_loop->cfg))
        sampled_loop_model(sampled_loop, collector->models, NULL);
    collector->late_seconds += rough_own_seconds() - start;
}

static bool wraps_another(const SampledLoop *outer, SampledLoop *const *sampled, int count)
{
    for (int i = 0; i < count; i++)
        if (sampled[i]->statement.is_wrapped && sampled[i]->cfg == outer->cfg &&
            outer->cfg->forest->loops[sampled[i]->loop].parent == outer->loop &&
            sampled[i]->seconds > outer->seconds / 4)
            return true;
    return false;
}

Finding collector_conclude(Collector *collector, SampledLoop *const *sampled, int sampled_count)
{
    g_autofree LoopEvidence *copies = g_new(LoopEvidence, sampled_count);
    int count = 0;
    for (int i = 0; i < sampled_count; i++) {
        if (wraps_another(sampled[i], sampled, sampled_count))
            continue;
        model_late(collector, sampled[i]);
        const TracedLoop *trace =
            sampled[i]->model
                ? trace_requests_find(collector->traces, sampled[i]->cfg, sampled[i]->loop)
                : NULL;
        copies[count++] =
            (LoopEvidence){sampled[i]->seconds, sampled[i]->model, &sampled[i]->entries, trace,
                           trace ? trace_requests_obstacle(collector->traces, trace) : NULL};
    }
    trace_requests_lock(collector->traces);
    Finding finding = loop_conclude(copies, count);
    trace_requests_unlock(collector->traces);
    return finding;
}

void collector_check_proof(Collector *collector, Binary *binary, const Site *site, Finding *finding)
{
    prover_check(collector->prover, binary, site, finding);
}

Finding collector_conclude_tasks(Collector *collector, const SampledFunction *sampled_function)
{
    if (!sampled_function_recursion(sampled_function))
        return sampled_function_conclude(sampled_function);
    const TracedLoop *trace =
        trace_requests_recursion(collector->traces, sampled_function_recursion(sampled_function));
    trace_requests_lock(collector->traces);
    Finding finding = recursion_conclude(trace, trace_requests_obstacle(collector->traces, trace));
    trace_requests_unlock(collector->traces);
    return finding;
}

void collector_report(Collector *collector, Profile *profile)
{
    profile->run.probe_hits += trace_requests_take_snapshot_count(collector->traces);
}
