/* Decides which loops are worth the analysis, and when. The first look at a hot loop is a one-off
 * cost; after that, each loop may spend only a small share of the time that it was sampled for. */
#include "fuse/judge.h"

#include "fuse/evidence/trace_book.h"
#include "fuse/loop_case.h"
#include "fuse/verify/proof.h"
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
#define ENDLESS_THRIFT 0.05  /* what becomes of the long-run shares where samples never stop */
#define ENDLESS_HEAD_START_SECONDS 3000
#define LATE_SECONDS 0.06
#define TASK_SECONDS 0.06 /* for all functions together, and then CHECK_SHARE of the run */

struct Judge {
    ModelCache *models;
    TraceBook *traces;
    Prover *prover;
    bool may_read;
    GPtrArray *cases;
    double seconds; /* of all samples */
    CfgCache *cfgs;
    double task_seconds, late_seconds, spent_seconds;
    double thrift, endless_share;
    gint64 start_time;
};

Judge *judge_new(CfgCache *cfgs, const JudgeOptions *options)
{
    Judge *judge = g_new0(Judge, 1);
    judge->models = model_cache_new(cfgs);
    judge->prover = prover_new(cfgs, judge->models);
    judge->traces =
        trace_book_new(&(TraceBookOptions){options->probe_budget, options->endless_share > 0});
    judge->may_read = options->probe_budget != 0;
    judge->cfgs = cfgs;
    judge->cases = g_ptr_array_new_with_free_func((GDestroyNotify)loop_case_free);
    judge->thrift = options->endless_share > 0 ? ENDLESS_THRIFT : 1;
    judge->endless_share = options->endless_share;
    judge->start_time = g_get_monotonic_time();
    return judge;
}

void judge_free(Judge *judge)
{
    if (!judge)
        return;
    prover_free(judge->prover);
    trace_book_free(judge->traces);
    g_ptr_array_unref(judge->cases);
    model_cache_free(judge->models);
    g_free(judge);
}

LoopCase *judge_open_case(Judge *judge, const Cfg *cfg, int loop, const LoopStatement *statement)
{
    LoopCase *loop_case = loop_case_new(cfg, loop, statement);
    g_ptr_array_add(judge->cases, loop_case);
    return loop_case;
}

/* The loops' own allowances add up without limit in a program that has many. */
static bool is_overspent(const Judge *judge)
{
    double seconds = (double)(g_get_monotonic_time() - judge->start_time) / G_USEC_PER_SEC;
    return judge->endless_share > 0 &&
           judge->spent_seconds > judge->endless_share * (ENDLESS_HEAD_START_SECONDS + seconds);
}

typedef struct {
    double own, models;
} Stopwatch;

static Stopwatch start_watch(const Judge *judge)
{
    return (Stopwatch){rough_own_seconds(), model_cache_seconds(judge->models)};
}

/* Returns the time taken, less the one-off building of models, which no one loop should pay for. */
static double stop_watch(Judge *judge, Stopwatch start)
{
    Stopwatch now = start_watch(judge);
    judge->spent_seconds += now.own - start.own;
    return now.own - start.own - (now.models - start.models);
}

/* A loop must be safe wherever it is called from, so one that is hot anywhere is hot everywhere. */
static bool is_hot(const Judge *judge, const LoopCase *loop_case)
{
    double share = model_cache_seconds(judge->models) < MODEL_SECONDS ? HOT_SHARE : VERY_HOT_SHARE;
    return loop_case->model ||
           model_cache_has_loop(judge->models, loop_case->cfg, loop_case->loop) ||
           (loop_case->samples >= FEWEST_SAMPLES &&
            loop_case->seconds >= MIN(share * judge->seconds, ALWAYS_HOT_SECONDS));
}

static void check(Judge *judge, const Observation *observation, const ActiveLoop *active)
{
    LoopCase *loop_case = active->loop_case;
    double sampled = loop_case->seconds;
    bool adds_nothing = observation->frames[0].known_registers == 0 && loop_case->model;
    adds_nothing |= loop_case->need == NEEDS_TRACE && loop_case->checks >= FREE_CHECKS;
    if (adds_nothing || !is_hot(judge, loop_case) || is_overspent(judge) ||
        (loop_case->checks >= FREE_CHECKS &&
         loop_case->check_seconds >
             MIN(EARLY_CHECK_SHARE * sampled,
                 EARLY_CHECK_SECONDS + judge->thrift * CHECK_SHARE * sampled)))
        return;
    Stopwatch watch = start_watch(judge);
    bool had_model = loop_case->model;
    loop_case_check(loop_case, judge->models, observation, active->frame, judge->may_read);
    if (!had_model)
        trace_book_add_model(judge->traces, loop_case->cfg, loop_case->model);
    double spent = stop_watch(judge, watch);
    /* The first checks also read debug information. */
    loop_case->check_seconds += loop_case->checks > 2 ? spent : 0;
}

static void ask_for_trace(Judge *judge, const LoopCase *loop_case)
{
    if (loop_case->need == NEEDS_NOTHING ||
        (loop_case->need == NEEDS_VALUES && loop_case->checks < CHECKS_BEFORE_TRACE &&
         !trace_book_find(judge->traces, loop_case->cfg, loop_case->loop)))
        return;
    bool needs_whole_entry =
        (loop_case->entries.trip_entries == 0 && isnan(loop_case->model->trips)) ||
        obligations_have_provisional(loop_case->model->examination.obligations);
    trace_book_sight(judge->traces,
                     trace_book_loop(judge->traces, loop_case->cfg, loop_case->loop,
                                     &loop_case->statement, loop_case->model, needs_whole_entry));
}

void judge_meet(Judge *judge, const Observation *observation)
{
    trace_book_start_sample(judge->traces, observation);
}

void judge_observe(Judge *judge, const Observation *observation, const ActiveLoop *loops,
                   int loop_count)
{
    judge->seconds += observation->seconds;
    for (int i = loop_count - 1; i >= 0; i--) {
        loops[i].loop_case->samples++;
        loops[i].loop_case->seconds += observation->seconds;
        check(judge, observation, &loops[i]);
        ask_for_trace(judge, loops[i].loop_case);
    }
    trace_book_end_sample(judge->traces, observation);
}

void judge_observe_tasks(Judge *judge, TaskCase *task_case, const Observation *observation,
                         const ActiveFunction *active)
{
    TaskExaminer examiner = {judge->cfgs, judge->models};
    bool is_wanted = task_case_count(task_case, &examiner, observation, active);
    if (task_case_recursion(task_case))
        trace_book_sight(judge->traces,
                         trace_book_recursion(judge->traces, task_case_recursion(task_case)));
    if (!is_wanted || is_overspent(judge) ||
        judge->task_seconds > TASK_SECONDS + judge->thrift * CHECK_SHARE * judge->seconds)
        return;
    Stopwatch watch = start_watch(judge);
    task_case_examine(task_case, &examiner, observation, active);
    judge->task_seconds += stop_watch(judge, watch);
}

void judge_rest(Judge *judge)
{
    if (judge->endless_share > 0)
        model_cache_rest(judge->models);
}

void judge_finish(Judge *judge, uint64_t end_ns)
{
    trace_book_finish(judge->traces, end_ns);
}

/* A cold loop is worth a moment where its function's graph is at hand. */
static void model_late(Judge *judge, LoopCase *loop_case)
{
    double start = rough_own_seconds();
    if (!loop_case->model && judge->late_seconds <= LATE_SECONDS &&
        model_cache_has_graph(judge->models, loop_case->cfg))
        loop_case_model(loop_case, judge->models, NULL);
    judge->late_seconds += rough_own_seconds() - start;
}

static bool wraps_another(const LoopCase *outer, LoopCase *const *cases, int count)
{
    for (int i = 0; i < count; i++)
        if (cases[i]->statement.is_wrapped && cases[i]->cfg == outer->cfg &&
            outer->cfg->forest->loops[cases[i]->loop].parent == outer->loop &&
            cases[i]->seconds > outer->seconds / 4)
            return true;
    return false;
}

Finding judge_conclude(Judge *judge, LoopCase *const *cases, int case_count)
{
    g_autofree LoopEvidence *copies = g_new(LoopEvidence, case_count);
    int count = 0;
    for (int i = 0; i < case_count; i++) {
        if (wraps_another(cases[i], cases, case_count))
            continue;
        model_late(judge, cases[i]);
        const TracedLoop *trace =
            cases[i]->model ? trace_book_find(judge->traces, cases[i]->cfg, cases[i]->loop) : NULL;
        copies[count++] =
            (LoopEvidence){cases[i]->seconds, cases[i]->model, &cases[i]->entries, trace,
                           trace ? trace_book_obstacle(judge->traces, trace) : NULL};
    }
    trace_book_lock(judge->traces);
    Finding finding = loop_conclude(copies, count);
    trace_book_unlock(judge->traces);
    return finding;
}

void judge_check_proof(Judge *judge, Binary *binary, const Site *site, Finding *finding)
{
    prover_check(judge->prover, binary, site, finding);
}

Finding judge_conclude_tasks(Judge *judge, const TaskCase *task_case)
{
    if (!task_case_recursion(task_case))
        return task_case_conclude(task_case);
    const TracedLoop *trace = trace_book_recursion(judge->traces, task_case_recursion(task_case));
    trace_book_lock(judge->traces);
    Finding finding = recursion_conclude(trace, trace_book_obstacle(judge->traces, trace));
    trace_book_unlock(judge->traces);
    return finding;
}

void judge_report(Judge *judge, Profile *profile)
{
    profile->run.probe_hits += trace_book_take_snapshot_count(judge->traces);
}
