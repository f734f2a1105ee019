/* Ranks the time that no step covers, explains it, and tries the plan without each blocker. */
#include "planner/leftovers.h"

#include "planner/model/choose.h"
#include "planner/wording.h"

#include <math.h>

enum { MOST_LEFTOVERS = 8, MOST_BLOCKER_TRIALS = 10 };
static const double LEAST_LEFTOVER = 0.01, LEAST_FUNCTION_LEFTOVER = 0.05;
static const double LEAST_BLOCKER_GAIN = 1.05;

/* The step around a candidate's hottest context or, failing that, the first one inside it. */
static const Step *find_nested_step(const Plan *plan, const Candidate *candidate, bool *is_around)
{
    const Step *inside = NULL;
    for (guint i = 0; i < plan->steps->len; i++) {
        const Step *step = &g_array_index(plan->steps, Step, i);
        for (guint j = 0; j < step->candidate->contexts->len; j++) {
            const Region *region = g_ptr_array_index(step->candidate->contexts, j);
            *is_around = region_is_inside(candidate->region, region);
            if (*is_around)
                return step;
            if (!inside && region_is_inside(region, candidate->region))
                inside = step;
        }
    }
    return inside;
}

static char *why_not_worthwhile(const Plan *plan, const Candidate *candidate)
{
    const Context *context = survey_context(plan->survey, candidate->region);
    bool is_around = false;
    const Step *nested = find_nested_step(plan, candidate, &is_around);
    if (nested) {
        long rank = nested - (const Step *)plan->steps->data + 1;
        return is_around ? g_strdup_printf("it runs inside step %ld", rank)
                         : g_strdup_printf("step %ld, inside it, is the better gain for the effort",
                                           rank);
    }
    Estimate estimate = predict_context(plan->survey, &plan->scenario, candidate->region);
    if (plan->scenario.cores / plan->survey->concurrency <= 1)
        return g_strdup("there is no idle core to run it on");
    double measured = candidate_measured_speedup(candidate, plan->scenario.cores);
    if (measured > 0)
        return g_strdup_printf("`tune` measured it at %.2fx, which saves too little", measured);
    if (estimate_total(&estimate) < 0.8 * context->seconds &&
        choose_may_lose(plan->survey, &plan->scenario, context->candidate))
        return g_strdup("it would lose on cores that share no cache; `kremperf tune` measures it");
    if (estimate_total(&estimate) < 0.8 * context->seconds)
        return g_strdup("it would gain too little to be worth the edit");
    g_autofree char *reason = wording_reason(&candidate->finding, &candidate->region->site);
    Limit limit = estimate_limit(&estimate, LIMIT_PARALLELISM);
    if (limit == LIMIT_OVERHEAD && candidate->finding.verdict == VERDICT_DOACROSS)
        return g_strdup_printf("%s, and its iterations are too short to pay for synchronising",
                               reason);
    if (limit == LIMIT_OVERHEAD)
        return g_strdup_printf(
            "an entry takes about %.2f us, too little to pay for forking and joining (%.1f us)",
            1e6 * candidate->region->total.seconds / context->entries,
            1e6 * estimate.seconds[LIMIT_OVERHEAD] / context->entries);
    return g_strdup_printf("its gain is lost to %s", limit == LIMIT_PARALLELISM
                                                         ? "having too few iterations"
                                                         : limit_description(limit));
}

char *leftovers_why(const Plan *plan, const Candidate *candidate)
{
    static const char *const reasons[] = {
        [OBSTACLE_OUT_OF_FOCUS] = "it is outside --only",
        [OBSTACLE_EXCLUDED] = "it was excluded",
        [OBSTACLE_ALREADY_PARALLEL] = "its work already runs in parallel",
        [OBSTACLE_RUNTIME] = "it is in a system library; parallelise its callers",
        [OBSTACLE_COLD] = "it takes too little of the run",
    };
    Obstacle obstacle = choose_obstacle(plan->survey, &plan->scenario, candidate);
    if (obstacle == OBSTACLE_NONE)
        return why_not_worthwhile(plan, candidate);
    if (obstacle == OBSTACLE_FAILED_TRIAL)
        return g_strdup_printf("`tune` dropped it: %s", candidate->tuning.fault);
    if (obstacle == OBSTACLE_VERDICT)
        return wording_reason(&candidate->finding, &candidate->region->site);
    if (obstacle == OBSTACLE_DEEP_DEPENDENCE) {
        g_autofree char *reason = wording_reason(&candidate->finding, &candidate->region->site);
        return g_strdup_printf("%s, so a pipeline would have to reach into the functions it calls",
                               reason);
    }
    return g_strdup(reasons[obstacle]);
}

/* The time in a region that no step covers. */
typedef struct {
    double seconds;
    /* The same, halved for each loop in between, so that the loops which merely drive a program
     * do not crowd out those that do its work. */
    double near_seconds;
} Remainder;

/* The loop around it is the one to list: it is parallel too, it has the same line and verdict, or
 * this is only its callee. */
static bool is_told_by_parent(const Region *region)
{
    const Region *parent = region->parent;
    if (parent->site.kind != REGION_LOOP)
        return false;
    if (region->site.kind != REGION_LOOP)
        return region->finding.verdict != VERDICT_TASKS;
    return verdict_is_parallel(parent->finding.verdict) ||
           (region->site.line && region->site.line == parent->site.line &&
            region->finding.verdict == parent->finding.verdict);
}

static Remainder *find_remainders(const Plan *plan, GHashTable *planned)
{
    const Profile *profile = plan->profile;
    Remainder *remaining = g_new0(Remainder, profile->regions->len);
    for (const Region *region = profile->root; region;) {
        bool is_planned =
            g_hash_table_contains(planned, survey_context(plan->survey, region)->candidate);
        if (!is_planned)
            remaining[region->id] = (Remainder){region->self.seconds, region->self.seconds};
        region = region_next(region, profile->root, !is_planned);
    }
    for (guint id = profile->regions->len - 1; id > 0; id--) {
        const Region *region = profile_region_at(profile, id);
        Remainder *above = &remaining[region->parent->id];
        above->seconds += remaining[id].seconds;
        bool is_shown = region->site.kind == REGION_LOOP && !is_told_by_parent(region);
        above->near_seconds += remaining[id].near_seconds / (is_shown ? 2 : 1);
    }
    return remaining;
}

/* A plain function is listed for its own time only, or every caller up to main would be. */
static void consider_candidate(Plan *plan, const Candidate *candidate, const Remainder *remaining)
{
    bool is_plain_function = candidate->region->site.kind == REGION_FUNCTION &&
                             candidate->finding.verdict != VERDICT_TASKS;
    Remainder sum = {0};
    for (guint i = 0; i < candidate->contexts->len; i++) {
        const Region *region = g_ptr_array_index(candidate->contexts, i);
        double most = is_plain_function ? region->self.seconds : INFINITY;
        bool is_told =
            is_told_by_parent(region) && survey_context(plan->survey, region->parent)->in_focus;
        if (survey_context(plan->survey, region)->in_focus && !is_told) {
            sum.seconds += fmin(remaining[region->id].seconds, most);
            sum.near_seconds += fmin(remaining[region->id].near_seconds, most);
        }
    }
    Leftover leftover = {
        .region = candidate->region,
        .verdict = candidate->finding.verdict,
        .coverage = profile_share(plan->profile, fmin(sum.seconds, candidate->total.seconds)),
        .interest = sum.near_seconds,
    };
    if (leftover.coverage >= (is_plain_function ? LEAST_FUNCTION_LEFTOVER : LEAST_LEFTOVER))
        g_array_append_val(plan->leftovers, leftover);
}

static void consider_system_rows(Plan *plan)
{
    for (const Region *row = plan->profile->root->first_child; row; row = row->next_sibling) {
        const Context *context = survey_context(plan->survey, row);
        Leftover leftover = {.region = row,
                             .coverage = profile_share(plan->profile, row->total.seconds),
                             .interest = row->total.seconds};
        if (!context->candidate && context->in_focus && leftover.coverage >= LEAST_LEFTOVER)
            g_array_append_val(plan->leftovers, leftover);
    }
}

static int compare_interest(gconstpointer left, gconstpointer right)
{
    const Leftover *a = left, *b = right;
    return (a->interest < b->interest) - (a->interest > b->interest);
}

/* Of a nest with one share, the outer loop comes first. */
static int compare_coverage(gconstpointer left, gconstpointer right)
{
    const Leftover *a = left, *b = right;
    int order = (a->coverage < b->coverage) - (a->coverage > b->coverage);
    return order ? order : (a->region->id > b->region->id) - (a->region->id < b->region->id);
}

static char *why_left_over(const Plan *plan, const Region *region)
{
    if (region->site.kind == REGION_KERNEL)
        return g_strdup("system calls and page faults, which are not analysed");
    if (region->site.kind == REGION_WAITING)
        return g_strdup("no thread was running: I/O, sleep, or a busy machine");
    return leftovers_why(plan, survey_context(plan->survey, region)->candidate);
}

void leftovers_list(Plan *plan)
{
    g_autoptr(GHashTable) planned = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < plan->steps->len; i++)
        g_hash_table_add(planned, g_array_index(plan->steps, Step, i).candidate);
    g_autofree Remainder *remaining = find_remainders(plan, planned);
    for (guint i = 0; i < plan->survey->candidates->len; i++)
        consider_candidate(plan, g_ptr_array_index(plan->survey->candidates, i), remaining);
    consider_system_rows(plan);
    g_array_sort(plan->leftovers, compare_interest);
    g_array_set_size(plan->leftovers, MIN(plan->leftovers->len, MOST_LEFTOVERS));
    g_array_sort(plan->leftovers, compare_coverage);
    for (guint i = 0; i < plan->leftovers->len; i++) {
        Leftover *leftover = &g_array_index(plan->leftovers, Leftover, i);
        leftover->why = why_left_over(plan, leftover->region);
    }
}

/* Dependences on one variable go away together. */
static guint count_other_blockers(const Finding *finding, const Dependence *first)
{
    g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < finding_dependence_count(finding); i++) {
        const Dependence *other = finding_dependence(finding, i);
        if (dependence_blocks(other) && other->name != first->name)
            g_hash_table_add(names, (gpointer)other->name);
    }
    return g_hash_table_size(names);
}

static bool is_better_blocker(const Blocker *trial, const Blocker *best)
{
    if (!best->candidate || !trial->others != !best->others)
        return !best->candidate || !trial->others;
    /* Candidates come outermost first. On a near tie the inner one is the more local edit. */
    return trial->speedup * LEAST_BLOCKER_GAIN > best->speedup &&
           (trial->speedup > best->speedup ||
            region_is_inside(trial->candidate->region, best->candidate->region));
}

double leftovers_speedup_if_freed(const Plan *plan, const Candidate *candidate)
{
    Scenario scenario = plan->scenario;
    scenario.freed = candidate;
    if (choose_obstacle(plan->survey, &scenario, candidate) != OBSTACLE_NONE)
        return NAN;
    g_autoptr(GPtrArray) chosen = choose_steps(plan->survey, &scenario);
    Estimate run =
        predict_run(plan->survey, &scenario, (Candidate *const *)chosen->pdata, chosen->len);
    double speedup = predict_speedup(plan->survey, &run);
    return speedup >= plan->forecast.speedup * LEAST_BLOCKER_GAIN ? speedup : NAN;
}

Blocker leftovers_find_blocker(const Plan *plan)
{
    const Survey *survey = plan->survey;
    Blocker best = {0};
    guint trials = 0;
    for (guint i = 0; i < survey->candidates->len && trials < MOST_BLOCKER_TRIALS; i++) {
        const Candidate *candidate = g_ptr_array_index(survey->candidates, i);
        Scenario scenario = plan->scenario;
        scenario.freed = candidate;
        Blocker trial = {candidate, finding_first_blocker(&candidate->finding), 0, 0};
        if (!trial.dependence || candidate->region->site.kind != REGION_LOOP ||
            !verdict_is_carried(candidate->finding.verdict) ||
            choose_obstacle(survey, &scenario, candidate) != OBSTACLE_NONE)
            continue;
        trials++;
        trial.speedup = leftovers_speedup_if_freed(plan, candidate);
        trial.others = count_other_blockers(&candidate->finding, trial.dependence);
        if (isfinite(trial.speedup) && is_better_blocker(&trial, &best))
            best = trial;
    }
    return best;
}
