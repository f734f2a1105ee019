#include "planner/text_check.h"

#include "planner/edits/adviser.h"
#include "profile/decide.h"

#include <math.h>

/* A colder loop is never planned, and tracing its text would only slow every command. */
static const double LEAST_SHARE = 0.005;

static bool shares_line_with_parent(const Region *region)
{
    const Site *site = &region->site, *outer = &region->parent->site;
    return outer->kind == REGION_LOOP && outer->line == site->line && outer->file == site->file;
}

static void check(Region *region, Adviser *adviser)
{
    Finding *finding = &region->finding;
    Objection objection = adviser_object(adviser, region->site.file, region->site.line, finding);
    if (!objection.dependence && !objection.total)
        return;
    Obligation obligations[] = {obligation_of_finding(finding, 1), {.note = objection.dependence}};
    if (!objection.dependence)
        obligations[1] = (Obligation){
            .status = OBLIGATION_DISCHARGED,
            .evidence = EVIDENCE_PROVED,
            .note = reason_printf("iterations share only the total in `%s`, which the optimiser "
                                  "moved out of this loop",
                                  objection.total),
            .has_dependence = true,
            .dependence = {.kind = DEPENDENCE_REDUCTION}};
    Decision decision = decide(obligations, G_N_ELEMENTS(obligations), false, 1);
    if (decision.verdict == finding->verdict)
        return;
    finding->verdict = decision.verdict;
    finding->evidence = decision.evidence;
    finding->reason = obligations[1].note;
    if (!verdict_is_parallel(decision.verdict))
        finding->self_parallelism = NAN;
}

void text_check_verdicts(Profile *profile, Adviser *adviser)
{
    for (guint id = 1; id < profile->regions->len; id++) {
        Region *region = profile_region_at(profile, id);
        if (region->site.kind == REGION_LOOP && region->site.file &&
            verdict_is_parallel(region->finding.verdict) && !shares_line_with_parent(region) &&
            region->total.seconds >= LEAST_SHARE * profile->root->total.seconds)
            check(region, adviser);
    }
}
