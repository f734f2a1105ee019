/* Makes a plan: narrows the survey, asks for advice, chooses the steps and forecasts them. */
#include "planner/planning.h"

#include "planner/advising.h"
#include "planner/alignment.h"
#include "planner/edits/adviser.h"
#include "planner/leftovers.h"
#include "planner/lookup.h"
#include "planner/model/choose.h"
#include "planner/model/movement.h"
#include "planner/remarks.h"
#include "planner/shared.h"
#include "planner/text_check.h"
#include "planner/wording.h"

#include <string.h>

static void step_clear(gpointer data)
{
    Step *step = data;
    g_free(step->change);
    g_free(step->note);
}

static void leftover_clear(gpointer data)
{
    Leftover *leftover = data;
    g_free(leftover->why);
}

void plan_free(Plan *plan)
{
    if (!plan)
        return;
    g_array_unref(plan->steps);
    g_array_unref(plan->leftovers);
    g_array_unref(plan->shared);
    g_ptr_array_unref(plan->notes);
    g_free(plan->why_empty);
    g_free(plan->verify_command);
    survey_free(plan->survey);
    adviser_free(plan->adviser);
    g_free(plan);
}

static Adviser *adviser_of(const Profile *profile)
{
    Adviser *adviser = adviser_new();
    for (guint i = 0; i < profile->sources->len; i++) {
        const SourceFile *source = &g_array_index(profile->sources, SourceFile, i);
        if (source->is_stale || source->is_partial)
            continue;
        adviser_add_source(adviser, source->path, source->text, source->length);
        adviser_set_options(adviser, source->path, source->options, source->has_macros);
    }
    return adviser;
}

static bool is_rank(const char *name)
{
    return *name && name[strspn(name, "0123456789")] == '\0';
}

GPtrArray *plan_lookup(const Plan *plan, const char *name, bool with_loops, GError **error)
{
    if (!is_rank(name))
        return lookup_candidates(plan->survey, name, with_loops, error);
    guint64 rank = 0;
    if (!plan->steps->len ||
        !g_ascii_string_to_unsigned(name, 10, 1, plan->steps->len, &rank, NULL)) {
        g_set_error(
            error, LOOKUP_ERROR, 0,
            "there is no step %s: the plan for %d cores has %u; name a FILE:LINE or a function",
            name, plan->scenario.cores, plan->steps->len);
        return NULL;
    }
    GPtrArray *found = g_ptr_array_new();
    g_ptr_array_add(found, g_array_index(plan->steps, Step, rank - 1).candidate);
    return found;
}

/* Finds, for each step, the contexts that no other step encloses. */
static void place_steps(Plan *plan, GHashTable *step_of)
{
    const Region *root = plan->profile->root;
    for (const Region *region = root; region;) {
        const Context *context = survey_context(plan->survey, region);
        Step *step = g_hash_table_lookup(step_of, context->candidate);
        if (step) {
            step->coverage += profile_share(plan->profile, region->total.seconds);
            if (context->in_focus && region->finding.verdict != VERDICT_UNKNOWN &&
                (!step->region || region->total.seconds > step->region->total.seconds))
                step->region = region;
        }
        region = region_next(region, root, !step || plan->scenario.nests);
    }
}

/* Adds the plan's own cautions to the adviser's. NULL where there are none. */
static char *word_cautions(const Plan *plan, const Step *step, const char *advice)
{
    const Candidate *candidate = step->candidate;
    GString *text = g_string_new(advice);
    double measured = candidate_measured_speedup(candidate, plan->scenario.cores);
    if (measured > 0 && !plan->scenario.nests)
        g_string_append_printf(text, " `tune` measured this step at %.2fx.", measured);
    Estimate estimate = predict_context(plan->survey, &plan->scenario, step->region);
    if (!plan->scenario.nests && measured == 0 && verdict_is_parallel(candidate->finding.verdict) &&
        step->region->parent->site.kind == REGION_LOOP &&
        estimate_limit(&estimate, LIMIT_CORES) == LIMIT_OVERHEAD)
        g_string_append(text, " Forking will take most of its time; one parallel region around the "
                              "enclosing loop would cost less.");
    if (candidate->unsettled_count && !evidence_is_certain(candidate->finding.evidence))
        g_string_append_printf(
            text, " It also ran from %u other place%s, too briefly to be checked there.",
            candidate->unsettled_count, candidate->unsettled_count == 1 ? "" : "s");
    bool is_empty = text->len == 0;
    char *cautions = g_string_free(text, is_empty);
    return cautions ? g_strchug(cautions) : NULL;
}

static void describe_step(const Plan *plan, Step *step)
{
    static const char cutoff[] =
        "Run small cases without spawning, or the spawns will cost more than their work.";
    const Candidate *candidate = step->candidate;
    for (guint i = 0; !step->region; i++) {
        const Region *region = g_ptr_array_index(candidate->contexts, i);
        bool is_last = i + 1 == candidate->contexts->len;
        step->region = region->finding.verdict != VERDICT_UNKNOWN || is_last ? region : NULL;
    }
    step->coverage = MIN(step->coverage, profile_share(plan->profile, candidate->total.seconds));
    step->is_candidate = candidate_awaits_verification(candidate);
    if (plan->scenario.nests && candidate->finding.verdict != VERDICT_DOACROSS) {
        step->change = wording_cilk_edit(&candidate->finding, &step->region->site);
        const char *advice = candidate->advice.layout ? NULL : candidate->advice.change;
        step->note = word_cautions(plan, step, candidate->region->is_recursive ? cutoff : advice);
        return;
    }
    step->pragma = candidate->advice.pragma;
    step->is_ready = advice_is_ready(&candidate->advice);
    step->change = g_strdup(candidate->advice.change);
    step->note = word_cautions(plan, step, candidate->advice.note);
}

static void forecast_patch(Plan *plan, bool with_candidates)
{
    g_autoptr(GPtrArray) ready = g_ptr_array_new();
    for (guint i = 0; i < plan->steps->len; i++) {
        Step *step = &g_array_index(plan->steps, Step, i);
        bool waits = step->is_ready && step->is_candidate && !with_candidates;
        plan->waiting_count += waits;
        step->is_ready &= !waits;
        if (step->is_ready)
            g_ptr_array_add(ready, step->candidate);
    }
    plan->ready_count = ready->len;
    plan->patched = predict_forecast(plan->survey, plan->scenario, (Candidate *const *)ready->pdata,
                                     ready->len);
}

/* In any other step, each thread would find a threadprivate variable as its own last use left it.
 */
static bool spoils(const Plan *plan, const Candidate *owner, const Candidate *other)
{
    const GPtrArray *names = owner->advice.rewrite.per_thread,
                    *own = other->advice.rewrite.per_thread;
    const Site *site = &other->region->site;
    for (guint i = 0; names && i < names->len; i++)
        if (!(own && g_ptr_array_find((GPtrArray *)own, names->pdata[i], NULL)) &&
            adviser_may_use(plan->adviser, site->file, site->line, names->pdata[i]))
            return true;
    return false;
}

static GPtrArray *choose_compatible_steps(const Plan *plan)
{
    g_autoptr(GPtrArray) chosen = choose_steps(plan->survey, &plan->scenario);
    for (guint later = 1; later < chosen->len; later++) {
        Candidate *candidate = chosen->pdata[later];
        for (guint i = 0; i < later && !plan->scenario.nests; i++) {
            if (spoils(plan, chosen->pdata[i], candidate) ||
                spoils(plan, candidate, chosen->pdata[i])) {
                candidate->is_excluded = true;
                return choose_compatible_steps(plan);
            }
        }
    }
    return g_steal_pointer(&chosen);
}

static void make_steps(Plan *plan)
{
    const Survey *survey = plan->survey;
    plan_advise_all(plan, &plan->scenario);
    movement_estimate(plan->survey, plan->adviser);
    g_autoptr(GPtrArray) chosen = choose_compatible_steps(plan);
    Candidate *const *candidates = (Candidate *const *)chosen->pdata;
    g_autoptr(GHashTable) step_of = g_hash_table_new(NULL, NULL);
    g_array_set_size(plan->steps, 0);
    g_array_set_size(plan->steps, chosen->len);
    for (guint i = 0; i < chosen->len; i++) {
        Step *step = &g_array_index(plan->steps, Step, i);
        step->candidate = candidates[i];
        step->forecast = predict_forecast(survey, plan->scenario, candidates, i + 1);
        g_hash_table_insert(step_of, step->candidate, step);
    }
    place_steps(plan, step_of);
    for (guint i = 0; i < chosen->len; i++)
        describe_step(plan, &g_array_index(plan->steps, Step, i));

    Scenario scenario = plan->scenario;
    plan->forecast = predict_forecast(survey, scenario, candidates, chosen->len);
    for (int i = 0; i < PLAN_CURVE_POINTS; i++) {
        scenario.cores = 2 << i;
        plan->curve[i] = predict_forecast(survey, scenario, candidates, chosen->len);
    }
}

static bool keep_only(Plan *plan, const char *name, GError **error)
{
    if (is_rank(name))
        make_steps(plan);
    g_autoptr(GPtrArray) kept = plan_lookup(plan, name, false, error);
    if (!kept)
        return false;
    const Survey *survey = plan->survey;
    for (guint i = 0; i < survey->candidates->len; i++)
        ((Candidate *)g_ptr_array_index(survey->candidates, i))->in_focus = false;
    survey->contexts[0].in_focus = false;
    for (guint id = 1; id < plan->profile->regions->len; id++) {
        Context *context = &survey->contexts[id];
        context->in_focus =
            survey_context(survey, profile_region_at(plan->profile, id)->parent)->in_focus ||
            g_ptr_array_find(kept, context->candidate, NULL);
        if (context->in_focus && context->candidate)
            context->candidate->in_focus = true;
    }
    return true;
}

/* Every rank refers to the plan as it is without any exclusion. */
static bool exclude(Plan *plan, const char *const *names, GError **error)
{
    bool has_rank = false;
    for (const char *const *name = names; *name; name++)
        has_rank |= is_rank(*name);
    if (has_rank)
        make_steps(plan);
    for (const char *const *name = names; *name; name++) {
        g_autoptr(GPtrArray) found = plan_lookup(plan, *name, true, error);
        if (!found)
            return false;
        for (guint i = 0; i < found->len; i++)
            ((Candidate *)g_ptr_array_index(found, i))->is_excluded = true;
    }
    return true;
}

static void keep_admitted(Plan *plan, const PlanOptions *options)
{
    plan_advise_all(plan, &plan->scenario);
    for (guint i = 0; i < plan->survey->candidates->len; i++) {
        Candidate *candidate = plan->survey->candidates->pdata[i];
        candidate->is_excluded |=
            candidate->is_advised && !options->admits(options->context, candidate);
    }
}

static bool is_assumed_for(const Candidate *candidate, const char *name)
{
    const GArray *fixes = candidate->advice.rewrite.fixes;
    for (guint i = 0; fixes && i < fixes->len; i++)
        if (!g_array_index(fixes, Fix, i).is_written &&
            g_strcmp0(g_array_index(fixes, Fix, i).name, name) == 0)
            return true;
    return false;
}

static bool check_assumed(const Plan *plan, GError **error)
{
    const GPtrArray *candidates = plan->survey->candidates;
    for (const char *const *name = plan->assumed; name && *name; name++) {
        bool is_used = false, is_shared = false;
        for (guint i = 0; i < candidates->len; i++) {
            const Candidate *candidate = candidates->pdata[i];
            is_used |= is_assumed_for(candidate, *name);
            is_shared |= candidate->is_advised && shared_list_has(plan, candidate, *name);
        }
        if (!is_used && !is_shared) {
            g_set_error(
                error, LOOKUP_ERROR, 0,
                "no hot loop shares `%s`; `kremperf plan` lists the names that --assume takes",
                *name);
            return false;
        }
        if (!is_used)
            g_ptr_array_add(plan->notes, g_strdup_printf("Assuming `%s` frees no loop, since each "
                                                         "that shares it needs another change too.",
                                                         *name));
    }
    return true;
}

Plan *plan_new(Profile *profile, const PlanOptions *options, GError **error)
{
    Adviser *adviser = adviser_of(profile);
    text_check_verdicts(profile, adviser);
    g_autoptr(Plan) plan = g_new(Plan, 1);
    *plan = (Plan){
        .profile = profile,
        .survey = survey_new(profile, &options->machine),
        .scenario = {.cores = options->cores,
                     .nests = options->personality == PERSONALITY_CILK,
                     .takes_risks = options->admits != NULL},
        .adviser = adviser,
        .steps = g_array_new(FALSE, TRUE, sizeof(Step)),
        .leftovers = g_array_new(FALSE, FALSE, sizeof(Leftover)),
        .shared = g_array_new(FALSE, FALSE, sizeof(SharedList)),
        .assumed = options->assumed,
        .notes = g_ptr_array_new_with_free_func(g_free),
    };
    g_array_set_clear_func(plan->steps, step_clear);
    g_array_set_clear_func(plan->leftovers, leftover_clear);
    g_array_set_clear_func(plan->shared, (GDestroyNotify)shared_list_clear);
    if ((options->only && !keep_only(plan, options->only, error)) ||
        (options->excluded && !exclude(plan, options->excluded, error)))
        return NULL;
    if (options->admits)
        keep_admitted(plan, options);
    make_steps(plan);
    if (!check_assumed(plan, error))
        return NULL;
    alignment_apply(plan);
    forecast_patch(plan, options->patches_candidates);
    leftovers_list(plan);
    plan->blocker = leftovers_find_blocker(plan);
    shared_list_hot_loops(plan);
    plan->why_empty = plan->steps->len ? NULL : remarks_why_empty(plan);
    remarks_add_notes(plan);
    return g_steal_pointer(&plan);
}
