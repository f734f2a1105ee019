/* Decides which loops are worth the analysis, and when. The first look at a hot loop is a one-off
 * cost; after that, each loop may spend only a small share of the time that it was sampled for. */
#include "fuse/judge.h"

#include "fuse/probe.h"
#include "sampler/thread_clock.h"

#include <math.h>

enum {
    FEWEST_SAMPLES = 2,
    FREE_CHECKS = 4,
    REPLAY_STEPS = 24000000,
    LEAST_REPLAY_STEPS = 1000000, /* what even a small loop's replay costs */
    LATE_REPLAY_STEPS = 1000000,  /* once the program has ended and the user is waiting */
};

#define HOT_SHARE 0.002
/* Each allowance is some seconds at first, and then a share of the loop's own time. */
#define EARLY_CHECK_SHARE 0.1
#define EARLY_CHECK_SECONDS 0.012
#define CHECK_SHARE 0.0003
#define EARLY_REPLAY_SHARE 0.15
#define EARLY_REPLAY_SECONDS 0.04
#define REPLAY_SHARE 0.0005
/* For all the functions of a program together, beyond which only very hot ones are taken on. */
#define MODEL_SECONDS 0.4
#define VERY_HOT_SHARE 0.02
#define ALWAYS_HOT_SECONDS 5 /* or a program that came late to a long recording never would be */
#define ENDLESS_THRIFT 0.05  /* what becomes of the long-run shares where samples never stop */
#define ENDLESS_HEAD_START_SECONDS 3000
#define LATE_SECONDS 0.06
#define TASK_SECONDS 0.06 /* for all functions together, and then REPLAY_SHARE of the run */

struct Judge {
    Examiner examiner;
    GPtrArray *cases;
    GPtrArray *waiting; /* the cases with a pending instance */
    double seconds;     /* of all samples */
    CfgCache *cfgs;
    double task_seconds, late_seconds, spent_seconds;
    double thrift, endless_share;
    gint64 start_time;
};

Judge *judge_new(CfgCache *cfgs, const JudgeOptions *options)
{
    Judge *judge = g_new0(Judge, 1);
    judge->examiner =
        (Examiner){model_cache_new(cfgs), options->read_memory && options->probe_budget != 0,
                   REPLAY_STEPS, NULL};
    judge->examiner.prober = prober_new(&judge->examiner, options);
    judge->cfgs = cfgs;
    judge->cases = g_ptr_array_new_with_free_func((GDestroyNotify)loop_case_free);
    judge->waiting = g_ptr_array_new();
    judge->thrift = options->endless_share > 0 ? ENDLESS_THRIFT : 1;
    judge->endless_share = options->endless_share;
    judge->start_time = g_get_monotonic_time();
    return judge;
}

void judge_free(Judge *judge)
{
    if (!judge)
        return;
    prober_free(judge->examiner.prober);
    g_ptr_array_unref(judge->cases);
    g_ptr_array_unref(judge->waiting);
    model_cache_free(judge->examiner.models);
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
    return (Stopwatch){own_seconds(), model_cache_seconds(judge->examiner.models)};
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
    double share =
        model_cache_seconds(judge->examiner.models) < MODEL_SECONDS ? HOT_SHARE : VERY_HOT_SHARE;
    return loop_case->tally.has_model ||
           model_cache_has_loop(judge->examiner.models, loop_case->cfg, loop_case->loop) ||
           (loop_case->samples >= FEWEST_SAMPLES &&
            loop_case->tally.seconds >= MIN(share * judge->seconds, ALWAYS_HOT_SECONDS));
}

static void check(Judge *judge, const Observation *observation, const ActiveLoop *active)
{
    LoopCase *loop_case = active->loop_case;
    double sampled = loop_case->tally.seconds;
    bool adds_nothing = observation->frames[0].known_registers == 0 && loop_case->tally.has_model;
    if (adds_nothing || !is_hot(judge, loop_case) || is_overspent(judge) ||
        (loop_case->checks >= FREE_CHECKS &&
         loop_case->check_seconds >
             MIN(EARLY_CHECK_SHARE * sampled,
                 EARLY_CHECK_SECONDS + judge->thrift * CHECK_SHARE * sampled)))
        return;
    Stopwatch watch = start_watch(judge);
    loop_case_check(loop_case, &judge->examiner, observation, active->frame);
    double spent = stop_watch(judge, watch);
    /* The first checks also read debug information. */
    loop_case->check_seconds += loop_case->checks > 2 ? spent : 0;
}

void judge_observe(Judge *judge, const Observation *observation, const ActiveLoop *loops,
                   int loop_count)
{
    judge->seconds += observation->seconds;
    for (int i = loop_count - 1; i >= 0; i--) {
        LoopCase *loop_case = loops[i].loop_case;
        loop_case_count(loop_case, observation);
        if (i + 1 < loop_count)
            loop_case->inner_size = fmax(loop_case->inner_size, loops[i + 1].loop_case->size);
        check(judge, observation, &loops[i]);
        if (loop_case_next_pending(loop_case) && !g_ptr_array_find(judge->waiting, loop_case, NULL))
            g_ptr_array_add(judge->waiting, loop_case);
    }
    prober_observe(judge->examiner.prober, observation, loops, loop_count);
}

void judge_observe_tasks(Judge *judge, TaskCase *task_case, const Observation *observation,
                         const ActiveFunction *active)
{
    if (!task_case_count(task_case, observation, active) || is_overspent(judge) ||
        judge->task_seconds > TASK_SECONDS + judge->thrift * REPLAY_SHARE * judge->seconds)
        return;
    Stopwatch watch = start_watch(judge);
    TaskExaminer examiner = {judge->cfgs, judge->examiner.models, judge->examiner.read_memory};
    task_case_examine(task_case, &examiner, observation, active);
    judge->task_seconds += stop_watch(judge, watch);
}

static bool may_replay(const Judge *judge, const LoopCase *loop_case)
{
    double sampled = loop_case->tally.seconds;
    return loop_case->replay_seconds <=
           MIN(EARLY_REPLAY_SHARE * sampled,
               EARLY_REPLAY_SECONDS + judge->thrift * REPLAY_SHARE * sampled);
}

static int urgency_of(const LoopCase *loop_case)
{
    return 2 * (loop_case->replays == 0) +
           (loop_case->tally.model.assessment.outcome != OUTCOME_CARRIES);
}

/* The time that a replay would settle, for each step that it may take. */
static double yield_of(const LoopCase *loop_case)
{
    return loop_case->tally.seconds / (LEAST_REPLAY_STEPS + fmin(loop_case->size, REPLAY_STEPS));
}

/* First replays come first, then loops that may be parallel. A long replay of a time-step loop must
 * not keep the loops inside it waiting until the program has ended. */
static bool is_more_urgent(const LoopCase *loop_case, const LoopCase *other)
{
    if (urgency_of(loop_case) != urgency_of(other))
        return urgency_of(loop_case) > urgency_of(other);
    return yield_of(loop_case) > yield_of(other);
}

static void replay(Judge *judge, LoopCase *loop_case, const Examiner *examiner)
{
    Stopwatch watch = start_watch(judge);
    loop_case_replay(loop_case, examiner, loop_case_next_pending(loop_case));
    loop_case->replay_seconds += stop_watch(judge, watch);
    if (!loop_case_next_pending(loop_case))
        g_ptr_array_remove_fast(judge->waiting, loop_case);
}

static void borrow_rulings(Judge *judge, LoopCase *loop_case)
{
    bool is_open = loop_case->tally.was_read_too_late || loop_case_next_pending(loop_case);
    for (guint i = 0; is_open && i < judge->cases->len; i++) {
        const LoopCase *other = judge->cases->pdata[i];
        if (other != loop_case && other->cfg == loop_case->cfg && other->loop == loop_case->loop)
            loop_case_borrow(loop_case, other);
    }
    if (is_open && !loop_case_next_pending(loop_case))
        g_ptr_array_remove_fast(judge->waiting, loop_case);
}

int judge_work(Judge *judge)
{
    if (judge->endless_share > 0)
        model_cache_rest(judge->examiner.models);
    bool is_probing = prober_work(judge->examiner.prober);
    LoopCase *next = NULL;
    for (guint i = 0; i < judge->waiting->len; i++) {
        LoopCase *loop_case = judge->waiting->pdata[i];
        if (may_replay(judge, loop_case) && (!next || is_more_urgent(loop_case, next)))
            next = loop_case;
    }
    if (!next || is_overspent(judge))
        return is_probing ? PROBE_POLL_MILLISECONDS : -1;
    borrow_rulings(judge, next);
    if (loop_case_next_pending(next))
        replay(judge, next, &judge->examiner);
    return 0;
}

/* What is left when the program ends is done without its memory, and only for a moment. */
static void finish_case(Judge *judge, LoopCase *loop_case)
{
    Examiner late = {judge->examiner.models, false, LATE_REPLAY_STEPS, NULL};
    double start = own_seconds();
    /* The end of a window is not the end of the program, whose memory can still be read. */
    if (judge->late_seconds > LATE_SECONDS ||
        (judge->endless_share > 0 && judge->examiner.read_memory))
        return;
    if (!loop_case->tally.has_model && model_cache_has_graph(late.models, loop_case->cfg))
        loop_case_model(loop_case, late.models, NULL);
    if (!loop_case->tally.had_clean_replay && !loop_case->tally.instances[OUTCOME_CARRIES] &&
        loop_case_next_pending(loop_case))
        replay(judge, loop_case, &late);
    judge->late_seconds += own_seconds() - start;
}

static bool wraps_another(const LoopCase *outer, LoopCase *const *cases, int count)
{
    for (int i = 0; i < count; i++)
        if (cases[i]->statement.is_wrapped && cases[i]->cfg == outer->cfg &&
            outer->cfg->forest->loops[cases[i]->loop].parent == outer->loop &&
            cases[i]->tally.seconds > outer->tally.seconds / 4)
            return true;
    return false;
}

Finding judge_conclude(Judge *judge, LoopCase *const *cases, int case_count)
{
    g_autofree const Tally **tallies = g_new(const Tally *, case_count);
    int count = 0;

    for (int i = 0; i < case_count; i++) {
        if (wraps_another(cases[i], cases, case_count))
            continue;
        borrow_rulings(judge, cases[i]);
        finish_case(judge, cases[i]);
        tallies[count++] = prober_tally(judge->examiner.prober, cases[i]);
    }
    return tally_conclude(tallies, count);
}

void judge_report(Judge *judge, Profile *profile)
{
    prober_report(judge->examiner.prober, profile);
}
