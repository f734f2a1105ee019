/* Settles what the tests left in doubt, in three stages:
 *
 * 1. A short timed run near the sample finds most dependences, and the self-parallelism.
 * 2. The footprint of all iterations clears the accesses that never meet.
 * 3. Trials of single iterations show that what still meets is scratch, or name the dependence.
 *
 * The first may read anything, since it can only make the verdict more cautious. The others treat
 * memory that the loop writes as unknown: the program has moved on since the sample. */
#include "static/critical_path.h"
#include "static/dependence.h"
#include "static/footprint.h"
#include "static/shadow.h"
#include "static/workload.h"

#include <math.h>

enum {
    SHORT_RUN_STEPS = 250000,
    SHORT_RUN_ITERATIONS = 3000,
    FEWEST_ITERATIONS = 6,
    SHORT_TRIP_LIMIT = 3,
    /* A conflict in one iteration of twenty escapes this many trials less than once in 100 times.
     */
    ENOUGH_TRIALS = 90,
};

#define LEAST_GROWTH 1.2

static int site_count(const LoopAnalysis *analysis)
{
    return (int)analysis->sites->len;
}

static int64_t last_iteration(const LoopAnalysis *analysis)
{
    return instance_trips(analysis->instance, analysis->instance->loop)->last_bound;
}

static bool has_memory_carry(const LoopAnalysis *analysis)
{
    for (guint i = 0; i < analysis->carries->len; i++)
        if (g_array_index(analysis->carries, Carry, i).sink_site != NO_SITE)
            return true;
    return false;
}

static bool is_scratch_store(const Shadow *shadow, int index)
{
    const AccessSite *store = site_at(shadow->interpreter->analysis->sites, index);
    const SiteRecord *record = &shadow->sites[index];
    /* Where a remainder loop starts may vary, although the buffer that it finishes does not. */
    if (!store->is_fixed)
        return record->feeds_load && !record->has_strayed && shadow->round > 1;
    return record->feeds_load || store->feeds_load || store->always_fills || store->total ||
           !shadow->fills_vary;
}

/* A store may be scratch after all, if a load that could not be followed reads it. */
static bool may_feed_lost_load(const Shadow *shadow, const AccessSite *store)
{
    const LoopAnalysis *analysis = shadow->interpreter->analysis;
    for (int i = 0; store->is_fixed && i < site_count(analysis); i++) {
        const AccessSite *load = site_at(analysis->sites, i);
        if (!load->is_write && shadow->sites[i].is_lost &&
            sites_share_object(analysis->instance->graph, store, load))
            return true;
    }
    return false;
}

/* Returns a site with a conflict that is only possible, or NO_SITE. */
static int adopt_conflicts(LoopAnalysis *analysis, const Shadow *shadow)
{
    int uncertain = NO_SITE;
    bool is_cut_short = shadow->interpreter->longest_skip > 0;
    for (guint i = 0; i < shadow->conflicts->len; i++) {
        const Conflict *conflict = &g_array_index(shadow->conflicts, Conflict, i);
        AccessSite *source = site_at(analysis->sites, conflict->source),
                   *sink = site_at(analysis->sites, conflict->sink);
        if (conflict->kind == DEPENDENCE_OUTPUT && is_scratch_store(shadow, conflict->sink))
            source->is_private = sink->is_private = true;
        else if (conflict->is_possible ||
                 (conflict->kind == DEPENDENCE_OUTPUT && may_feed_lost_load(shadow, sink)) ||
                 (is_cut_short && conflict->kind == DEPENDENCE_OUTPUT))
            uncertain = conflict->sink;
        else
            loop_analysis_add_carry(analysis, conflict->kind, conflict->source, conflict->sink,
                                    conflict->varies ? 0 : (double)conflict->distance);
    }
    for (int i = 0; i < site_count(analysis); i++)
        site_at(analysis->sites, i)->collides |= shadow->sites[i].collides && !is_cut_short;
    analysis->read_tables |= shadow->interpreter->table_reads > 0;
    return uncertain;
}

typedef struct {
    Shadow *shadow;
    Timing timing;
    int64_t iterations;
    bool is_whole;
} ShortRun;

static ShortRun run_from(LoopAnalysis *analysis, const ShadowOptions *options, int64_t first,
                         int64_t most)
{
    ShortRun run = {.shadow = shadow_new(analysis, options)};
    const Interpreter *interpreter = run.shadow->interpreter;
    if (interpreter->slice->is_sequential)
        first = MAX(analysis->instance->sampled_iteration, 0);
    g_autofree float *ends = g_new(float, most + 1);
    double work = 0;
    IterationEnd end = ITERATION_GOES_ON;
    while (end == ITERATION_GOES_ON && run.iterations < most) {
        end = shadow_run(run.shadow, first + run.iterations);
        if (end == ITERATION_UNFINISHED)
            break;
        work += interpreter->end.local;
        ends[run.iterations++] = interpreter->end.overall;
        if (first + run.iterations > last_iteration(analysis))
            end = ITERATION_WAS_LAST;
    }
    run.is_whole = first == 0 && end == ITERATION_WAS_LAST && !interpreter->longest_skip;
    int64_t count = run.iterations, half = count / 2;
    if (count < 2)
        return run;
    run.timing.critical = work / (double)count;
    run.timing.recurrence =
        run.is_whole || count < 4
            ? fmax(ends[count - 1] - run.timing.critical, 0) / (double)(count - 1)
            : (ends[count - 1] - ends[half - 1]) / (double)(count - half);
    return run;
}

static ShortRun run_aligned(LoopAnalysis *analysis, ShadowOptions options, int64_t first,
                            int64_t most)
{
    ShortRun run = run_from(analysis, &options, first, most);
    if (!run.shadow->is_misaligned)
        return run;
    shadow_free(run.shadow);
    options.follows_bytes = true;
    return run_from(analysis, &options, first, most);
}

/* Long iterations are run with their inner loops cut to two lengths. What grows with the length is
 * serial in the inner loop, and is scaled up to its real trip count. */
static ShortRun run_cut_short(LoopAnalysis *analysis, ShadowOptions options, int64_t first)
{
    options.trip_limit = SHORT_TRIP_LIMIT;
    options.steps *= 4;
    ShortRun shorter = run_aligned(analysis, options, first, FEWEST_ITERATIONS);
    if (shorter.iterations < 2)
        return shorter;
    options.trip_limit *= 2;
    ShortRun longer = run_aligned(analysis, options, first, shorter.iterations);
    if (longer.iterations < shorter.iterations) {
        shadow_free(longer.shadow);
        return shorter;
    }
    double scale = fmax((double)longer.shadow->interpreter->longest_skip - options.trip_limit, 0) /
                   SHORT_TRIP_LIMIT;
    /* A chain that is a step longer by chance must not be scaled up. */
    if (longer.timing.critical < LEAST_GROWTH * shorter.timing.critical)
        scale = 0;
    longer.timing.critical += scale * fmax(longer.timing.critical - shorter.timing.critical, 0);
    longer.timing.recurrence +=
        scale * fmax(longer.timing.recurrence - shorter.timing.recurrence, 0);
    longer.timing.recurrence = fmin(longer.timing.recurrence, longer.timing.critical);
    shadow_free(shorter.shadow);
    return longer;
}

static ShortRun run_briefly(LoopAnalysis *analysis)
{
    g_autofree float *weights = critical_path_weights(analysis);
    ShadowOptions options = {.weights = weights, .trusts_suspects = true, .steps = SHORT_RUN_STEPS};
    double affordable = SHORT_RUN_STEPS / (2 * workload_of_iteration(analysis->instance, 0.5) + 1);
    int64_t planned = (int64_t)CLAMP(affordable, FEWEST_ITERATIONS, SHORT_RUN_ITERATIONS);
    int64_t first =
        MAX(MIN(analysis->instance->sampled_iteration, last_iteration(analysis) + 1 - planned), 0);
    ShortRun run = {0};
    if (affordable >= FEWEST_ITERATIONS / 2.0) {
        run = run_aligned(analysis, options, first, SHORT_RUN_ITERATIONS);
        if (run.iterations >= MIN(FEWEST_ITERATIONS / 2, last_iteration(analysis) + 1 - first))
            return run;
        shadow_free(run.shadow);
    }
    return run_cut_short(analysis, options, first);
}

static void adopt_timing(LoopAnalysis *analysis, const ShortRun *run)
{
    if (run->iterations < 2)
        return;
    /* The run may be too short to have met a distant dependence that the tests found. */
    double share =
        analysis->timing.critical > 0 ? analysis->timing.recurrence / analysis->timing.critical : 0;
    analysis->timing = run->timing;
    if (run->timing.recurrence == 0)
        analysis->timing.recurrence = share * run->timing.critical;
    analysis->inner_work = (double)run->shadow->interpreter->instructions / (double)run->iterations;
}

static bool is_in_question(const AccessSite *site)
{
    return site->value && !site->is_local &&
           (site->rival != NO_SITE || (site->may_collide && !site->collides));
}

static bool finds_unknown_call(LoopAnalysis *analysis, int block)
{
    /* Without a target in sight, the fault may lie with the sample and not with the call. */
    if (block != NO_BLOCK)
        analysis->doubt = (Doubt){
            analysis->wanted_targets->len ? DOUBT_CALL : DOUBT_TARGETS, {block, G_MAXINT}, NO_SITE};
    return block != NO_BLOCK;
}

static void retest(LoopAnalysis *analysis)
{
    analysis->doubt.kind = DOUBT_NONE;
    dependences_test(analysis);
}

static bool is_summarised(const AccessSite *site)
{
    return site->is_write && (site->is_fixed || site->collides);
}

/* Returns false where the loop stays in doubt whatever the trials show. */
static bool survey_sites(LoopAnalysis *analysis, const bool *traced, int64_t steps,
                         Footprint **result)
{
    int count = site_count(analysis);
    g_autofree bool *summarised = g_new0(bool, count + 1);
    for (int i = 0; i < count; i++)
        summarised[i] = is_summarised(site_at(analysis->sites, i));
    footprint_free(*result);
    Footprint *footprint = *result = footprint_new(analysis, traced, summarised, steps);
    analysis->read_tables |= footprint->table_reads > 0;
    if (finds_unknown_call(analysis, footprint->unknown_call))
        return false;
    analysis->trials =
        (int64_t)((double)footprint->iterations * footprint->share * footprint->share);
    analysis->is_complete = footprint->is_complete && footprint->share == 1;
    for (int i = 0; i < count; i++) {
        AccessSite *site = site_at(analysis->sites, i);
        if (!traced[i] || footprint->is_lost[i] || !footprint->is_complete)
            continue;
        site->bytes = footprint->bytes[i];
        site->is_apart = footprint->is_exact && !footprint->overlaps[i] && !summarised[i];
    }
    retest(analysis);
    return true;
}

static bool survey(LoopAnalysis *analysis, int64_t steps, Footprint **result)
{
    int count = site_count(analysis);
    g_autofree bool *traced = g_new0(bool, count + 1);
    bool has_wild_load = false, has_wild_store = false;
    for (int i = 0; i < count; i++) {
        const AccessSite *site = site_at(analysis->sites, i);
        traced[i] = is_in_question(site) && !site->is_anywhere && !interval_is_bounded(site->bytes);
        *(site->is_write ? &has_wild_store : &has_wild_load) |= traced[i];
    }
    /* Most gathers turn out to read other arrays than the loop writes, which is quicker to see. */
    if (has_wild_load && !has_wild_store && analysis->doubt.kind == DOUBT_OVERLAP) {
        if (!survey_sites(analysis, traced, steps, result))
            return false;
        if (!(*result)->is_complete ||
            (analysis->doubt.kind == DOUBT_NONE && !analysis->may_collide))
            return true;
    }
    bool is_needed = analysis->doubt.kind == DOUBT_TARGETS;
    for (int i = 0; i < count; i++) {
        const AccessSite *site = site_at(analysis->sites, i);
        traced[i] = is_in_question(site) && !site->is_anywhere;
        is_needed |= traced[i] && (!interval_is_bounded(site->bytes) ||
                                   (site->is_write && !is_summarised(site)));
    }
    return !is_needed || survey_sites(analysis, traced, steps, result);
}

static int by_number(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* Neighbouring pairs spread over the instance, its two ends, and the footprint's witnesses. */
static GArray *choose_trials(const LoopAnalysis *analysis, int64_t wanted,
                             const Footprint *footprint)
{
    GArray *trials = g_array_new(false, false, sizeof(int64_t));
    int64_t last = last_iteration(analysis);
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)analysis->instance->sampled_iteration);
    if (footprint && footprint->overlap_count)
        g_array_append_vals(trials, footprint->witnesses, 2);
    if (last >= UNBOUNDED || wanted > last) {
        for (int64_t i = 0; i <= MIN(last, wanted); i++)
            g_array_append_val(trials, i);
    } else {
        for (int64_t pair = 0, pairs = MAX(wanted / 2, 1); pair < pairs; pair++) {
            int64_t start =
                (int64_t)(((double)pair + g_rand_double(random)) * (double)last / (double)pairs);
            start = pair == 0 ? 0 : pair == pairs - 1 ? last - 1 : start;
            g_array_append_vals(trials, ((int64_t[]){start, start + 1}), 2);
        }
    }
    g_array_sort(trials, by_number);
    return trials;
}

/* Returns the iterations run; sets `is_whole` if those were all. */
static int64_t run_trials(Shadow *shadow, const GArray *trials, bool *is_whole)
{
    int64_t done = 0, previous = -1;
    IterationEnd end = ITERATION_GOES_ON;
    for (guint i = 0; i < trials->len && end == ITERATION_GOES_ON; i++) {
        int64_t iteration = g_array_index(trials, int64_t, i);
        if (iteration == previous)
            continue;
        end = shadow_run(shadow, iteration);
        done += end != ITERATION_UNFINISHED;
        previous = iteration;
    }
    *is_whole = done == previous + 1 && interpreter_has_ended(shadow->interpreter, end);
    return done;
}

/* Whether a fixed access that no trial reached would have met one that did run. */
static bool is_untried_rival(const Shadow *shadow, int index)
{
    const LoopAnalysis *analysis = shadow->interpreter->analysis;
    const AccessSite *site = site_at(analysis->sites, index);
    for (int i = 0; !shadow->sites[index].has_run && !site->is_covered && i < site_count(analysis);
         i++) {
        const AccessSite *other = site_at(analysis->sites, i);
        bool is_exposed = site->is_write ? shadow->sites[i].has_exposed_read
                                         : other->is_write && shadow->sites[i].has_run;
        if (is_exposed && (!site->reduction || site->reduction != other->reduction) &&
            sites_may_conflict(analysis->instance->graph, site, other))
            return true;
    }
    return false;
}

/* A store that no trial reached may be scratch only as a part of a buffer that some did. */
static bool is_untried_result(const Shadow *shadow, int index)
{
    const LoopAnalysis *analysis = shadow->interpreter->analysis;
    const AccessSite *store = site_at(analysis->sites, index);
    if (!store->is_write || shadow->sites[index].has_run || store->is_covered || store->reduction)
        return false;
    for (int i = 0; i < site_count(analysis); i++) {
        const AccessSite *other = site_at(analysis->sites, i);
        if (other->is_write && (shadow->sites[i].has_run || other->always_fills) &&
            sites_may_conflict(analysis->instance->graph, store, other))
            return false;
    }
    return true;
}

/* Whether what some iterations showed of a site holds for the others too. */
static bool behaves_as_scratch(const Shadow *shadow, int index)
{
    const AccessSite *site = site_at(shadow->interpreter->analysis->sites, index);
    const SiteRecord *record = &shadow->sites[index];
    if (is_untried_rival(shadow, index) || is_untried_result(shadow, index))
        return false;
    if (site->is_write)
        return is_scratch_store(shadow, index) || (record->has_run && !record->writes_first) ||
               (site->is_fixed && !record->has_run) || (site->reduction && site->is_fixed);
    return site->is_fixed || (record->has_run && !record->has_exposed_read);
}

/* Whether the footprint left only neighbours in question, as the rows of a red-black sweep are.
 * Each pair of them that ran is then a trial. */
static bool only_neighbours_meet(const LoopAnalysis *analysis, const Footprint *footprint)
{
    for (int i = 0; footprint && i < site_count(analysis); i++) {
        const AccessSite *site = site_at(analysis->sites, i);
        if (site->rival != NO_SITE && (footprint->is_lost[i] || is_summarised(site)))
            return false;
    }
    return footprint && footprint->is_exact && footprint->widest == 1;
}

/* A pointer that has led to the iteration's own memory in every trial is taken always to. */
static void adopt_transients(LoopAnalysis *analysis, const Shadow *shadow)
{
    bool is_new = false;
    for (int i = 0; i < site_count(analysis); i++) {
        AccessSite *site = site_at(analysis->sites, i);
        if (site->rival != NO_SITE && shadow->sites[i].has_run &&
            !shadow->sites[i].has_lasting_access)
            site->is_local = is_new = true;
    }
    if (is_new)
        retest(analysis);
}

static void judge_trials(LoopAnalysis *analysis, const Shadow *shadow, int64_t done, bool is_whole,
                         bool is_by_pairs)
{
    int uncertain = adopt_conflicts(analysis, shadow);
    if (!is_whole && done >= ENOUGH_TRIALS)
        adopt_transients(analysis, shadow);
    bool is_uniform = shadow->interpreter->slice->is_uniform;
    Doubt doubt = {0};
    for (int i = 0; i < site_count(analysis) && doubt.kind != DOUBT_ADDRESS; i++) {
        AccessSite *site = site_at(analysis->sites, i);
        const SiteRecord *record = &shadow->sites[i];
        if (site->rival == NO_SITE)
            continue;
        site->needs_first_value = record->has_exposed_read && record->has_covered_read;
        site->exposed_byte = record->exposed_byte;
        if (record->is_lost || !site->value || site->is_anywhere)
            doubt = (Doubt){DOUBT_ADDRESS, site->point, i};
        else if (!is_whole && !(is_by_pairs && record->has_run) &&
                 (!behaves_as_scratch(shadow, i) || done < (is_uniform ? 2 : ENOUGH_TRIALS)))
            doubt = (Doubt){DOUBT_TOO_LONG, site->point, i};
    }
    analysis->doubt = doubt;
    analysis->trials = is_by_pairs ? done / 2 : done;
    analysis->is_complete = is_whole || (is_uniform && !is_by_pairs && doubt.kind == DOUBT_NONE);
    if (uncertain != NO_SITE && doubt.kind == DOUBT_NONE)
        loop_analysis_doubt(analysis, DOUBT_ADDRESS, uncertain);
    else if (shadow->rewritten != NO_SITE)
        loop_analysis_doubt(analysis, DOUBT_REWRITTEN, shadow->rewritten);
    else if (shadow->is_full)
        loop_analysis_doubt(analysis, DOUBT_TOO_LONG, 0);
    finds_unknown_call(analysis, shadow->interpreter->unknown_call);
}

/* A compiler's fallback for overlapping rows is one of these, and no iteration may lead to it. */
static bool rules_out_untried(LoopAnalysis *analysis, const Shadow *shadow, int64_t steps)
{
    g_autofree bool *traced = g_new0(bool, site_count(analysis) + 1);
    g_autoptr(Footprint) footprint = NULL;
    bool is_needed = false;
    for (int i = 0; i < site_count(analysis); i++) {
        const AccessSite *site = site_at(analysis->sites, i);
        traced[i] = is_in_question(site) && !site->is_anywhere && !shadow->sites[i].has_run;
        is_needed |= traced[i];
    }
    return is_needed && survey_sites(analysis, traced, steps, &footprint) && footprint->is_complete;
}

typedef struct {
    int64_t steps;
    const Footprint *footprint; /* or NULL */
    bool follows_bytes, runs_all;
} TrialPlan;

static void try_iterations(LoopAnalysis *analysis, TrialPlan plan)
{
    const Footprint *footprint = plan.footprint;
    g_autofree bool *traced = g_new0(bool, site_count(analysis) + 1);
    bool is_all_fixed = true;
    for (int i = 0; i < site_count(analysis); i++) {
        const AccessSite *site = site_at(analysis->sites, i);
        traced[i] = site->rival != NO_SITE || site->is_private || site->is_local;
        is_all_fixed &= site->rival == NO_SITE || site->is_fixed;
    }
    ShadowOptions options = {
        .traced = traced, .follows_bytes = plan.follows_bytes, .steps = plan.steps};
    g_autoptr(Shadow) shadow = shadow_new(analysis, &options);
    /* What an iteration stores and loads again may then decide where it goes next. */
    if (shadow->interpreter->slice->reads_suspect) {
        shadow_free(shadow);
        options.traced = NULL;
        shadow = shadow_new(analysis, &options);
    }
    double work = fmax(analysis->inner_work, workload_of_iteration(analysis->instance, 0.5));
    double affordable = (double)plan.steps / (2 * work + 1);
    bool has_witness = footprint && footprint->overlap_count;
    int64_t wanted = (int64_t)affordable;
    bool can_run_all = wanted > last_iteration(analysis);
    if (is_all_fixed && shadow->interpreter->slice->is_uniform && !plan.runs_all)
        wanted = 1;
    else if (!can_run_all || ((is_all_fixed || has_witness) && !plan.runs_all))
        wanted = CLAMP(wanted, has_witness ? 1 : ENOUGH_TRIALS + 2, 2 * ENOUGH_TRIALS + 8);
    g_autoptr(GArray) trials = choose_trials(analysis, wanted, footprint);
    bool is_whole;
    int64_t done = run_trials(shadow, trials, &is_whole);
    if (shadow->is_misaligned) {
        plan.follows_bytes = true;
        try_iterations(analysis, plan);
        return;
    }
    judge_trials(analysis, shadow, done, is_whole,
                 !can_run_all && done >= 2 * (int64_t)ENOUGH_TRIALS &&
                     only_neighbours_meet(analysis, footprint));
    if (analysis->doubt.kind != DOUBT_TOO_LONG || has_memory_carry(analysis))
        return;
    if (can_run_all && !plan.runs_all && wanted <= last_iteration(analysis)) {
        plan.runs_all = true;
        try_iterations(analysis, plan);
    } else if (rules_out_untried(analysis, shadow, plan.steps)) {
        judge_trials(analysis, shadow, done, is_whole, false);
    }
}

/* A dependence that only the footprint found is rare or distant, so its chains are short. */
static void time_rare_conflicts(LoopAnalysis *analysis, const Footprint *footprint)
{
    double trips = (double)MAX(footprint->iterations, 2);
    double distance = (double)MAX(footprint->witnesses[1] - footprint->witnesses[0], 1);
    bool has_flow = false;
    for (guint i = 0; i < analysis->carries->len; i++)
        has_flow |= g_array_index(analysis->carries, Carry, i).kind == DEPENDENCE_FLOW;
    double links = footprint->longest_chain && footprint->is_exact
                       ? (double)footprint->longest_chain
                       : (double)footprint->overlap_count / (footprint->share * footprint->share);
    if (has_flow)
        analysis->timing.recurrence =
            fmax(analysis->timing.recurrence,
                 analysis->timing.critical * fmin(1 / distance, links / trips));
}

void loop_analysis_replay(LoopAnalysis *analysis, int64_t steps)
{
    ShortRun run = run_briefly(analysis);
    g_autoptr(Shadow) shadow = run.shadow;
    g_autoptr(Footprint) footprint = NULL;
    if (finds_unknown_call(analysis, shadow->interpreter->unknown_call))
        return;
    adopt_conflicts(analysis, shadow);
    adopt_timing(analysis, &run);
    analysis->trials = run.iterations;
    if (has_memory_carry(analysis) && run.iterations >= 2) {
        analysis->doubt.kind = DOUBT_NONE;
        return;
    }
    bool is_serial = analysis->timing.critical < DOACROSS_PARALLELISM * analysis->timing.recurrence;
    if (loop_analysis_is_carried(analysis) && (analysis->doubt.kind == DOUBT_NONE || is_serial))
        return;
    /* A loop that is carried anyway, or whose end is not in sight, is worth less effort. */
    if (loop_analysis_is_carried(analysis) || last_iteration(analysis) >= UNBOUNDED)
        steps /= 16;
    DoubtKind doubt = analysis->doubt.kind;
    if (!survey(analysis, steps, &footprint))
        return;
    if (doubt == DOUBT_TARGETS && !footprint->is_complete) {
        analysis->doubt.kind = DOUBT_TARGETS;
        return;
    }
    if (analysis->doubt.kind == DOUBT_OVERLAP)
        try_iterations(analysis, (TrialPlan){.steps = steps, .footprint = footprint});
    if (!has_memory_carry(analysis))
        return;
    analysis->doubt.kind = DOUBT_NONE;
    if (footprint && footprint->overlap_count)
        time_rare_conflicts(analysis, footprint);
}
