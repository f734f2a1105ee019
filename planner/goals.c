#include "planner/goals.h"

#include "planner/advising.h"
#include "planner/model/choose.h"
#include "planner/planning.h"

static const double HOT_SHARE = 0.05;

/* A loop that shares its line with an outer one gets no pragma. */
static bool can_be_verified(const Candidate *candidate)
{
    const Region *region = candidate->region;
    if (candidate->advice.rewrite.is_assumed)
        return false;
    if (region->site.kind != REGION_LOOP)
        return candidate->advice.layout != NULL;
    if (verdict_is_carried(candidate->finding.verdict) && !advice_is_ready(&candidate->advice))
        return false;
    return !candidate->loops_before && !candidate->in_runtime;
}

static bool is_inside(const Candidate *inner, const Candidate *outer)
{
    for (guint i = 0; i < outer->contexts->len; i++)
        if (region_is_inside(inner->region, outer->contexts->pdata[i]))
            return true;
    return false;
}

static int find_outer(const GArray *goals, const Candidate *candidate)
{
    for (guint i = 0; i < goals->len; i++) {
        const Candidate *outer = g_array_index(goals, PlanGoal, i).candidate;
        if (outer->finding.verdict != VERDICT_UNKNOWN && is_inside(candidate, outer))
            return (int)i;
    }
    return -1;
}

static void add(GArray *goals, const Candidate *candidate, int outer)
{
    for (guint i = 0; i < goals->len; i++)
        if (g_array_index(goals, PlanGoal, i).candidate == candidate)
            return;
    if (can_be_verified(candidate))
        g_array_append_vals(goals, &(PlanGoal){candidate, outer}, 1);
}

static void add_plan(GArray *goals, const Plan *plan, Scenario scenario, bool only_inner)
{
    plan_advise_all(plan, &scenario);
    g_autoptr(GPtrArray) steps = choose_steps(plan->survey, &scenario);
    for (guint i = 0; i < steps->len; i++) {
        const Candidate *step = steps->pdata[i];
        int outer = find_outer(goals, step);
        /* Tasks take a whole trace, which no spare goal is worth. */
        if (outer >= 0 ? step->region->site.kind == REGION_LOOP : !only_inner)
            add(goals, step, outer);
    }
}

static void add_fallbacks(GArray *goals, const Plan *plan)
{
    g_autoptr(GPtrArray) uncertain = g_ptr_array_new();
    for (guint i = 0; i < goals->len; i++) {
        const PlanGoal *goal = &g_array_index(goals, PlanGoal, i);
        Candidate *candidate = survey_context(plan->survey, goal->candidate->region)->candidate;
        if (goal->outer < 0 &&
            (candidate->finding.evidence != EVIDENCE_PROVED || candidate_is_rewritten(candidate))) {
            candidate->is_excluded = true;
            g_ptr_array_add(uncertain, candidate);
        }
    }
    add_plan(goals, plan, plan->scenario, true);
    for (guint i = 0; i < uncertain->len; i++)
        ((Candidate *)uncertain->pdata[i])->is_excluded = false;
}

static void add_unsettled(GArray *goals, const Plan *plan)
{
    for (guint i = 0; i < plan->survey->candidates->len; i++) {
        Candidate *candidate = plan->survey->candidates->pdata[i];
        const Finding *finding = &candidate->finding;
        bool is_open = candidate->region->site.kind == REGION_LOOP
                           ? finding->verdict == VERDICT_UNKNOWN && !finding_first_blocker(finding)
                           : candidate->region->is_recursive && !finding->cutoff.depth;
        if (!is_open || candidate->already_parallel || candidate->is_excluded ||
            profile_share(plan->profile, candidate->total.seconds) < HOT_SHARE ||
            find_outer(goals, candidate) >= 0)
            continue;
        if (candidate->region->site.kind != REGION_LOOP)
            plan_advise(plan, candidate);
        add(goals, candidate, -1);
    }
}

GArray *plan_goals(const Plan *plan, const char *const *names, GError **error)
{
    static const int other_cores[] = {2, 8, 32};
    g_autoptr(GArray) goals = g_array_new(false, false, sizeof(PlanGoal));
    for (const char *const *name = names; name && *name; name++) {
        g_autoptr(GPtrArray) found = plan_lookup(plan, *name, true, error);
        if (!found)
            return NULL;
        for (guint i = 0; i < found->len; i++) {
            plan_advise(plan, found->pdata[i]);
            add(goals, found->pdata[i], -1);
        }
    }
    if (names)
        return g_steal_pointer(&goals);
    for (guint i = 0; i < plan->steps->len; i++)
        add(goals, g_array_index(plan->steps, Step, i).candidate, -1);
    for (size_t i = 0; i < G_N_ELEMENTS(other_cores); i++)
        add_plan(goals, plan, (Scenario){.cores = other_cores[i], .nests = plan->scenario.nests},
                 false);
    add_fallbacks(goals, plan);
    add_unsettled(goals, plan);
    return g_steal_pointer(&goals);
}
