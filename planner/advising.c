/* Tells the adviser what the profile knows of a loop, and keeps its answer with the candidate. */
#include "planner/advising.h"

#include "planner/edits/pragma.h"
#include "planner/edits/schedule.h"
#include "planner/model/choose.h"
#include "profile/source.h"

#include <math.h>
#include <string.h>

/* The loops in a loop's own text, each with its finding over all its contexts. */
static GArray *list_nested_loops(const Survey *survey, const Region *loop)
{
    GArray *nested = g_array_new(FALSE, FALSE, sizeof(NestedLoop));
    for (const Region *region = region_next(loop, loop, true); region;
         region = region_next(region, loop, region->site.kind == REGION_LOOP)) {
        if (region->site.kind != REGION_LOOP)
            continue;
        NestedLoop entry = {region->site.line, &survey_context(survey, region)->candidate->finding};
        g_array_append_val(nested, entry);
    }
    return nested;
}

static GArray *list_enclosing_lines(const Region *loop)
{
    GArray *lines = g_array_new(TRUE, FALSE, sizeof(int));
    for (loop = loop->parent; loop->site.kind == REGION_LOOP; loop = loop->parent) {
        int line = MAX(loop->site.line, 1);
        g_array_append_val(lines, line);
    }
    return lines;
}

/* Why the source cannot be asked for a pragma, or NULL where it can. */
static const char *find_source_problem(const Profile *profile, const Candidate *candidate)
{
    const Site *site = &candidate->region->site;
    const SourceFile *source = source_find(profile, site->file);
    if (!site->file || !site->line)
        return "It has no source line. Build with -g and record again to get a pragma.";
    if (!source && strstr(site->file, "/include/c++/"))
        return "It is in the C++ library. Write the call that leads here as a `for` loop, or give "
               "it a parallel execution policy.";
    if (source && source->is_stale)
        return "Its source changed after the build. Rebuild and record again to get a pragma.";
    if (candidate->loops_before)
        return "Another loop starts on its line. Give it a line of its own, and record again.";
    return NULL;
}

/* A profile lists only the code that was sampled, so this can miss a brief use. */
static bool ran_openmp(const Profile *profile)
{
    for (guint i = 0; i < profile->builds->len; i++) {
        const char *path = g_array_index(profile->builds, Build, i).path;
        if (path && g_regex_match_simple("/lib[gi]?omp[^/]*$", path, G_REGEX_RAW, 0))
            return true;
    }
    for (guint id = 0; id < profile->regions->len; id++) {
        const char *function = profile_region_at(profile, id)->site.function;
        if (function && (strstr(function, "._omp_fn.") || strstr(function, ".omp_outlined")))
            return true;
    }
    return false;
}

typedef struct {
    AdviceRequest request;
    GArray *nested, *enclosing;
} OwnedRequest;

static void owned_request_clear(OwnedRequest *owned)
{
    g_array_unref(owned->nested);
    g_array_unref(owned->enclosing);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OwnedRequest, owned_request_clear)

static OwnedRequest request_for(const Plan *plan, const Candidate *candidate,
                                const Finding *finding)
{
    const Site *site = &candidate->region->site;
    GArray *nested = list_nested_loops(plan->survey, candidate->region);
    GArray *enclosing = list_enclosing_lines(candidate->region);
    const Context *context = survey_context(plan->survey, candidate->region);
    AdviceRequest request = {
        .file = site->file,
        .line = site->line,
        .finding = finding,
        .nested = (const NestedLoop *)nested->data,
        .nested_count = nested->len,
        .cores = plan->scenario.cores,
        .enclosing_lines = (const int *)enclosing->data,
        .entry_seconds = context->seconds / context->entries,
        .iteration_seconds = context->seconds / context->iterations,
        .has_openmp = ran_openmp(plan->profile),
        .tile = predict_tile(plan->survey, &plan->scenario, candidate->region),
        .assumed = plan->assumed,
        .profile = plan->profile,
        .region = candidate->region,
    };
    return (OwnedRequest){request, nested, enclosing};
}

/* Each step makes about four times as many tasks. A small measure counts levels, and a large one
 * elements. */
static Cutoff deepened(Cutoff cutoff, double steps)
{
    const double least_size = 64;
    if (!cutoff.depth || !(fabs(steps) <= 4))
        return cutoff;
    cutoff.depth = (int)fmax(cutoff.depth + 2 * steps, 1);
    cutoff.least =
        cutoff.least >= least_size ? cutoff.least / pow(4, steps) : cutoff.least - 2 * steps;
    return cutoff;
}

static Advice advice_on_tasks(const Plan *plan, const Candidate *candidate)
{
    Finding finding = candidate->finding;
    if (candidate->tuning.cores == plan->scenario.cores)
        finding.cutoff = deepened(finding.cutoff, candidate->tuning.deepening);
    AdviceRequest request = {.file = candidate->region->site.file,
                             .line = candidate->region->site.line,
                             .finding = &finding,
                             .has_openmp = ran_openmp(plan->profile),
                             .region = candidate->region};
    return adviser_advise_tasks(plan->adviser, &request);
}

static Advice advice_on(const Plan *plan, const Candidate *candidate, const Finding *finding)
{
    const char *problem = find_source_problem(plan->profile, candidate);
    if (problem)
        return (Advice){.change = g_strdup(problem), .collapse = 1};
    if (candidate->region->site.kind != REGION_LOOP)
        return advice_on_tasks(plan, candidate);
    g_auto(OwnedRequest) owned = request_for(plan, candidate, finding);
    return adviser_advise(plan->adviser, &owned.request);
}

GArray *plan_list_fixes(const Plan *plan, const Candidate *candidate)
{
    if (find_source_problem(plan->profile, candidate))
        return g_array_new(FALSE, FALSE, sizeof(Fix));
    g_auto(OwnedRequest) owned = request_for(plan, candidate, &candidate->finding);
    return adviser_list_fixes(plan->adviser, &owned.request);
}

static void add_tuned_clauses(const Plan *plan, Candidate *candidate)
{
    const Site *site = &candidate->region->site;
    const Tuning *tuning = &candidate->tuning;
    Advice *advice = &candidate->advice;
    if (tuning->cores != plan->scenario.cores || !advice->pragma || advice->edits)
        return;
    g_autofree char *schedule = schedule_spell(tuning->schedule);
    g_autofree char *extent =
        tuning->least_extent ? adviser_extent(plan->adviser, site->file, site->line) : NULL;
    g_autofree char *test =
        extent ? g_strdup_printf("if(%s >= %d)", extent, tuning->least_extent) : NULL;
    g_autofree char *planned = advice->pragma;
    advice->pragma = pragma_amend(planned, advice->is_fixed_form,
                                  &(Amendment){.added = test, .schedule = schedule});
    advice->is_reversible &= !schedule;
    advice->can_share_region &= !test;
}

void plan_advise(const Plan *plan, Candidate *candidate)
{
    if (candidate->is_advised ||
        (candidate->region->site.kind != REGION_LOOP &&
         candidate->finding.verdict != VERDICT_TASKS && !candidate->region->is_recursive))
        return;
    candidate->is_advised = true;
    candidate->advice = advice_on(plan, candidate, &candidate->finding);
    add_tuned_clauses(plan, candidate);
}

void plan_advise_all(const Plan *plan, const Scenario *scenario)
{
    /* An edit to a colder loop is not worth its reading. */
    const double least_edited_share = 0.02;
    const Survey *survey = plan->survey;
    for (guint i = 0; i < survey->candidates->len; i++) {
        Candidate *candidate = g_ptr_array_index(survey->candidates, i);
        Obstacle obstacle = choose_obstacle(survey, scenario, candidate);
        bool may_be_edited =
            (obstacle == OBSTACLE_VERDICT || obstacle == OBSTACLE_DEEP_DEPENDENCE) &&
            verdict_is_carried(candidate->finding.verdict) &&
            profile_share(plan->profile, candidate->total.seconds) >= least_edited_share;
        if (obstacle == OBSTACLE_NONE || may_be_edited)
            plan_advise(plan, candidate);
    }
}

/* A wavefront is built around the dependences that it is known to carry. */
static bool is_known(const Finding *finding, const Dependence *seen)
{
    for (guint i = 0; i < finding_dependence_count(finding); i++) {
        const Dependence *known = finding_dependence(finding, i);
        if (dependence_blocks(known) && known->kind == seen->kind &&
            (known->name && seen->name ? known->name == seen->name
                                       : known->sink.line == seen->sink.line))
            return true;
    }
    return false;
}

bool plan_edits_cover(const Plan *plan, const Candidate *candidate, const Finding *finding)
{
    if (candidate->finding.verdict == VERDICT_DOACROSS && !candidate_is_rewritten(candidate)) {
        for (guint i = 0; i < finding_dependence_count(finding); i++)
            if (dependence_blocks(finding_dependence(finding, i)) &&
                !is_known(&candidate->finding, finding_dependence(finding, i)))
                return false;
        return true;
    }
    Advice advice = advice_on(plan, candidate, finding);
    bool is_rewritten = advice.rewrite.fixes != NULL;
    advice_clear(&advice);
    return is_rewritten;
}
