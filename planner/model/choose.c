/* The two personalities: OpenMP's bottom-up choice without nesting, and Cilk's greedy one. */
#include "planner/model/choose.h"

#include <math.h>

enum { LEAST_SAMPLES = 3, MOST_ROUNDS = 16 };
/* A step must take this share off its own region's time, or it may well lose in practice. */
static const double LEAST_OWN_GAIN = 0.2;
/* A whole plan that saves less than this would be lost in the noise of timing it. */
static const double LEAST_PLAN_SAVING = 0.02;
/* An inner loop must beat the one around it by this much: it keeps less data in each cache. */
static const double INNER_HANDICAP = 0.01;

/* Shares of the run that a step must save. Harder edits must earn more. */
static const double LEAST_SAVING = 0.003, LEAST_EDIT_SAVING = 0.01, LEAST_PIPELINE_SAVING = 0.02;
/* A ready pragma may instead save this share of the time that the other steps leave. On many cores,
 * loops that were small in the serial run make up most of that. */
static const double LEAST_FINAL_SAVING = 0.01;
/* Against its rivals, the parallel time of a loop without a ready pragma counts this much more. */
static const double EDIT_HANDICAP = 1.15;

static bool is_pipeline(const Scenario *scenario, const Candidate *candidate)
{
    return candidate->finding.verdict == VERDICT_DOACROSS && candidate != scenario->freed &&
           !candidate_is_rewritten(candidate);
}

static double focus_seconds(const Survey *survey)
{
    const Region *root = survey->profile->root;
    double seconds = 0;
    for (const Region *region = root; region;) {
        const Context *context = survey_context(survey, region);
        seconds += context->in_focus ? context->seconds : 0;
        region = region_next(region, root, !context->in_focus);
    }
    return seconds;
}

/* A pipeline would have to synchronise inside the functions that the loop calls. */
static bool carries_through_callee(const Finding *finding)
{
    for (guint i = 0; i < finding_dependence_count(finding); i++) {
        const Dependence *dependence = finding_dependence(finding, i);
        if (dependence_blocks(dependence) &&
            (dependence->source.in_callee || dependence->sink.in_callee))
            return true;
    }
    return false;
}

Obstacle choose_obstacle(const Survey *survey, const Scenario *scenario, const Candidate *candidate)
{
    Verdict verdict =
        candidate == scenario->freed || (candidate_is_rewritten(candidate) && !scenario->nests)
            ? VERDICT_DOALL
            : candidate->finding.verdict;
    if (!candidate->in_focus)
        return OBSTACLE_OUT_OF_FOCUS;
    if (candidate->is_excluded)
        return OBSTACLE_EXCLUDED;
    if (candidate->tuning.fault && !scenario->nests)
        return OBSTACLE_FAILED_TRIAL;
    if (candidate->already_parallel)
        return OBSTACLE_ALREADY_PARALLEL;
    if (candidate->in_runtime)
        return OBSTACLE_RUNTIME;
    if (verdict == VERDICT_UNKNOWN || verdict == VERDICT_SERIAL)
        return OBSTACLE_VERDICT;
    if (verdict == VERDICT_DOACROSS && carries_through_callee(&candidate->finding))
        return OBSTACLE_DEEP_DEPENDENCE;
    bool is_barely_seen =
        survey->profile->root->total.samples > 0 && candidate->total.samples < LEAST_SAMPLES;
    double least = fmin(LEAST_SAVING, LEAST_FINAL_SAVING / scenario->cores);
    bool is_small = survey->contexts[0].in_focus &&
                    candidate->total.seconds / survey->concurrency < least * survey->seconds;
    return is_barely_seen || is_small ? OBSTACLE_COLD : OBSTACLE_NONE;
}

/* What a search over plans needs at hand. */
typedef struct {
    const Survey *survey;
    const Scenario *scenario;
    double focus_seconds;
    double least_ready_saving; /* in seconds, for a step with a pragma */
    GHashTable *allowed;       /* the candidates still in the running */
} Search;

/* Between parallel neighbours, data has to move for a loop whether or not it is parallel too. So
 * movement decides between rivals and against a step that loses, but not whether one earns enough.
 */
static double seconds_without_movement(const Search *search, Candidate *const *chosen, guint count)
{
    Estimate run = predict_run(search->survey, search->scenario, chosen, count);
    return estimate_total(&run) - run.seconds[LIMIT_MOVEMENT];
}

static double run_seconds(const Search *search, const GPtrArray *chosen)
{
    return seconds_without_movement(search, (Candidate *const *)chosen->pdata, chosen->len);
}

static double saving_alone(const Search *search, Candidate *candidate)
{
    return search->survey->seconds - seconds_without_movement(search, &candidate, 1);
}

static bool earns_a_step(const Search *search, const Candidate *candidate, double saving)
{
    double least = is_pipeline(search->scenario, candidate) ? LEAST_PIPELINE_SAVING : LEAST_SAVING;
    return saving > 0 && saving >= (candidate->advice.pragma ? search->least_ready_saving
                                                             : least * search->focus_seconds);
}

static GPtrArray *find_worthwhile(const Search *search)
{
    const Survey *survey = search->survey;
    GPtrArray *worthwhile = g_ptr_array_new();
    for (guint i = 0; i < survey->candidates->len; i++) {
        Candidate *candidate = g_ptr_array_index(survey->candidates, i);
        if (choose_obstacle(survey, search->scenario, candidate) != OBSTACLE_NONE)
            continue;
        double saving = saving_alone(search, candidate);
        if (earns_a_step(search, candidate, saving) &&
            (saving >= LEAST_OWN_GAIN * candidate->total.seconds / survey->concurrency ||
             candidate_measured_speedup(candidate, search->scenario->cores) > 1))
            g_ptr_array_add(worthwhile, candidate);
    }
    return worthwhile;
}

/* The saving by which a context competes with the loops inside it, which offer `inner_merit`. */
static double merit_of(const Search *search, const Region *region, double inner_merit)
{
    const Context *context = survey_context(search->survey, region);
    if (!context->in_focus || !g_hash_table_contains(search->allowed, context->candidate))
        return 0;
    /* A pipeline, or tasks by hand, are a last resort: the hardest edits, and the least sure
     * predictions. */
    if ((is_pipeline(search->scenario, context->candidate) ||
         (context->candidate->finding.verdict == VERDICT_TASKS &&
          !advice_is_ready(&context->candidate->advice))) &&
        inner_merit > LEAST_OWN_GAIN * context->seconds)
        return 0;
    Estimate estimate = predict_context(search->survey, search->scenario, region);
    double seconds = estimate_total(&estimate);
    double handicap = advice_is_ready(&context->candidate->advice) ? 1 : EDIT_HANDICAP;
    /* With no rival inside it, any real saving wins. */
    return fmax(context->seconds - seconds * handicap,
                (context->seconds - seconds) * LEAST_OWN_GAIN);
}

/* best(R) = max(saving(R), sum of best(child)), over contexts. A candidate that wins in some
 * contexts and loses in others is listed in `torn` too. */
static GPtrArray *choose_bottom_up(const Search *search, GPtrArray *torn)
{
    const Profile *profile = search->survey->profile;
    g_autofree double *below = g_new0(double, profile->regions->len);
    g_autofree bool *wins = g_new0(bool, profile->regions->len);
    for (guint id = profile->regions->len - 1; id > 0; id--) {
        const Region *region = profile_region_at(profile, id);
        double merit = merit_of(search, region, below[id]);
        wins[id] = merit > 0 && merit >= below[id] * (1 - INNER_HANDICAP / search->scenario->cores);
        below[region->parent->id] += wins[id] ? merit : below[id];
    }
    g_autoptr(GHashTable) winners = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) losers = g_hash_table_new(NULL, NULL);
    GPtrArray *chosen = g_ptr_array_new();
    for (const Region *region = profile->root; region;
         region = region_next(region, profile->root, !wins[region->id])) {
        Candidate *candidate = survey_context(search->survey, region)->candidate;
        if (wins[region->id] && g_hash_table_add(winners, candidate))
            g_ptr_array_add(chosen, candidate);
        else if (!wins[region->id] && below[region->id] > 0)
            g_hash_table_add(losers, candidate);
    }
    for (guint i = 0; torn && i < chosen->len; i++)
        if (g_hash_table_contains(losers, g_ptr_array_index(chosen, i)))
            g_ptr_array_add(torn, g_ptr_array_index(chosen, i));
    return chosen;
}

/* One pragma acts in every context, so each torn candidate is tried both ways. */
static GPtrArray *choose_without_nesting(const Search *search)
{
    g_autoptr(GPtrArray) torn = g_ptr_array_new();
    GPtrArray *best = choose_bottom_up(search, torn);
    for (guint i = 0; i < MIN(torn->len, MOST_ROUNDS); i++) {
        g_hash_table_remove(search->allowed, g_ptr_array_index(torn, i));
        g_autoptr(GPtrArray) rival = choose_bottom_up(search, NULL);
        if (run_seconds(search, rival) < run_seconds(search, best)) {
            g_ptr_array_unref(best);
            best = g_steal_pointer(&rival);
        } else {
            g_hash_table_add(search->allowed, g_ptr_array_index(torn, i));
        }
    }
    return best;
}

typedef struct {
    Candidate *candidate;
    double saving; /* as last computed, which later steps can only lower */
} Offer;

static int compare_offers(gconstpointer left, gconstpointer right)
{
    const Offer *a = left, *b = right;
    return (a->saving > b->saving) - (a->saving < b->saving);
}

/* Takes the best, updates the rest, and repeats. Only the offer in front needs updating. */
static GPtrArray *choose_greedily(const Search *search, const GPtrArray *candidates)
{
    g_autoptr(GArray) offers = g_array_new(FALSE, FALSE, sizeof(Offer));
    for (guint i = candidates->len; i-- > 0;) {
        Candidate *candidate = g_ptr_array_index(candidates, i);
        Offer offer = {candidate, saving_alone(search, candidate)};
        g_array_append_val(offers, offer);
    }
    GPtrArray *steps = g_ptr_array_new();
    double seconds = search->survey->seconds;
    while (offers->len) {
        g_array_sort(offers, compare_offers);
        Offer offer = g_array_index(offers, Offer, offers->len - 1);
        g_array_set_size(offers, offers->len - 1);
        g_ptr_array_add(steps, offer.candidate);
        offer.saving = seconds - run_seconds(search, steps);
        double next = offers->len ? g_array_index(offers, Offer, offers->len - 1).saving : 0;
        bool earns = earns_a_step(search, offer.candidate, offer.saving);
        if (earns && offer.saving >= next * (1 - 1e-9)) {
            seconds -= offer.saving;
            continue;
        }
        g_ptr_array_set_size(steps, (gint)steps->len - 1);
        if (earns)
            g_array_append_val(offers, offer);
    }
    return steps;
}

/* A later step may enclose an earlier one, and leave it nothing to gain. */
static void drop_superseded(const Search *search, GPtrArray *steps)
{
    double seconds = run_seconds(search, steps);
    for (guint i = steps->len; i-- > 0;) {
        Candidate *candidate = g_ptr_array_steal_index(steps, i);
        double without = run_seconds(search, steps);
        if (earns_a_step(search, candidate, without - seconds))
            g_ptr_array_insert(steps, (gint)i, candidate);
        else
            seconds = without;
    }
}

/* A plan that is otherwise ready to paste is not worth spoiling for a minor edit by hand. */
static void drop_minor_edits(const Search *search, GPtrArray *steps)
{
    for (guint i = 0; i < steps->len; i++) {
        Candidate *candidate = g_ptr_array_index(steps, i);
        if (!advice_is_ready(&candidate->advice) &&
            saving_alone(search, candidate) >= LEAST_EDIT_SAVING * search->focus_seconds)
            return;
    }
    for (guint i = steps->len; i-- > 0;)
        if (!advice_is_ready(&((const Candidate *)g_ptr_array_index(steps, i))->advice))
            g_ptr_array_remove_index(steps, i);
}

bool choose_may_lose(const Survey *survey, const Scenario *scenario, Candidate *candidate)
{
    if (scenario->takes_risks || candidate_measured_speedup(candidate, scenario->cores) > 1)
        return false;
    Scenario distant = *scenario;
    distant.outlook = OUTLOOK_LOW;
    Estimate run = predict_run(survey, &distant, &candidate, 1);
    return estimate_total(&run) > survey->seconds;
}

static void drop_risky(const Search *search, GPtrArray *steps)
{
    for (guint i = steps->len; i-- > 0;)
        if (choose_may_lose(search->survey, search->scenario, steps->pdata[i]))
            g_ptr_array_remove_index(steps, i);
}

static GPtrArray *search_steps(const Search *search)
{
    g_autoptr(GPtrArray) worthwhile = find_worthwhile(search);
    for (guint i = 0; i < worthwhile->len; i++)
        g_hash_table_add(search->allowed, g_ptr_array_index(worthwhile, i));
    g_autoptr(GPtrArray) pool =
        search->scenario->nests ? g_ptr_array_ref(worthwhile) : choose_without_nesting(search);
    GPtrArray *steps = choose_greedily(search, pool);
    drop_superseded(search, steps);
    drop_risky(search, steps);
    drop_minor_edits(search, steps);
    return steps;
}

GPtrArray *choose_steps(const Survey *survey, const Scenario *scenario)
{
    g_autoptr(GHashTable) allowed = g_hash_table_new(NULL, NULL);
    double seconds = focus_seconds(survey);
    Search search = {survey, scenario, seconds, LEAST_SAVING * seconds, allowed};
    GPtrArray *steps = search_steps(&search);
    Estimate run = predict_run(survey, scenario, (Candidate *const *)steps->pdata, steps->len);
    double saving = survey->seconds - estimate_total(&run);
    double least_final_saving = LEAST_FINAL_SAVING * (seconds - saving);
    if (saving < LEAST_PLAN_SAVING * seconds) {
        g_ptr_array_set_size(steps, 0);
    } else if (least_final_saving < search.least_ready_saving) {
        search.least_ready_saving = least_final_saving;
        g_ptr_array_unref(steps);
        steps = search_steps(&search);
    }
    return steps;
}
