/* Explains empty plans, and notes whatever weakens a plan. */
#include "planner/remarks.h"

#include "planner/model/choose.h"

enum { FEW_SAMPLES = 30 };
static const double NOTABLE_SHARE = 0.05;

/* Why a sample's time is not planned, by the most hopeful loop around it. */
typedef enum {
    CAUSE_NO_LOOP,
    CAUSE_SERIAL,
    CAUSE_UNKNOWN,
    CAUSE_TOO_SMALL,
    CAUSE_EXCLUDED,
    CAUSE_ALREADY_PARALLEL,
    CAUSE_SYSTEM,
    CAUSE_COUNT,
} Cause;

static Cause cause_of(const Plan *plan, const Region *region)
{
    const Candidate *candidate = survey_context(plan->survey, region)->candidate;
    if (!candidate)
        return CAUSE_SYSTEM;
    Obstacle obstacle = choose_obstacle(plan->survey, &plan->scenario, candidate);
    if (region->already_parallel)
        return CAUSE_ALREADY_PARALLEL;
    if (obstacle == OBSTACLE_EXCLUDED || obstacle == OBSTACLE_FAILED_TRIAL)
        return CAUSE_EXCLUDED;
    if ((region->site.kind != REGION_LOOP && candidate->finding.verdict != VERDICT_TASKS) ||
        obstacle == OBSTACLE_RUNTIME || obstacle == OBSTACLE_OUT_OF_FOCUS)
        return CAUSE_NO_LOOP;
    if (verdict_is_carried(candidate->finding.verdict))
        return CAUSE_SERIAL;
    return candidate->finding.verdict == VERDICT_UNKNOWN ? CAUSE_UNKNOWN : CAUSE_TOO_SMALL;
}

static Cause find_main_cause(const Plan *plan, double *share)
{
    const Profile *profile = plan->profile;
    g_autofree Cause *causes = g_new0(Cause, profile->regions->len);
    double seconds[CAUSE_COUNT] = {0};
    for (guint id = 1; id < profile->regions->len; id++) {
        const Region *region = profile_region_at(profile, id);
        Cause own = cause_of(plan, region);
        causes[id] = MAX(own, causes[region->parent->id]);
        seconds[causes[id]] +=
            survey_context(plan->survey, region)->in_focus ? region->self.seconds : 0;
    }
    Cause largest = CAUSE_NO_LOOP;
    for (Cause cause = largest; cause < CAUSE_COUNT; cause++)
        largest = seconds[cause] > seconds[largest] ? cause : largest;
    *share = profile_share(profile, seconds[largest]);
    return largest;
}

static bool lacks_lines(const Profile *profile)
{
    double without = 0, with = 0;
    for (guint id = 1; id < profile->regions->len; id++) {
        const Region *region = profile_region_at(profile, id);
        const Build *build = profile_build(profile, region->site.build);
        if (build)
            *(build->has_lines ? &with : &without) += region->self.seconds;
    }
    return without > with;
}

char *remarks_why_empty(const Plan *plan)
{
    static const char *const causes[] = {
        [CAUSE_NO_LOOP] = "is outside any loop that you could change",
        [CAUSE_SERIAL] = "is in serial loops, whose iterations depend on one another",
        [CAUSE_UNKNOWN] = "is in loops that could not be settled, and none is planned on a guess",
        [CAUSE_TOO_SMALL] = "is in parallel loops that would gain too little",
        [CAUSE_EXCLUDED] = "is in regions that were excluded, or that `tune` dropped",
        [CAUSE_ALREADY_PARALLEL] = "is already parallel; `kremperf threads` shows what it loses",
        [CAUSE_SYSTEM] = "is in the kernel or waiting, which more cores do not shorten",
    };
    const RunFacts *run = &plan->profile->run;
    double share = 0;
    Cause cause = find_main_cause(plan, &share);
    if (plan->scenario.cores < 2)
        return g_strdup("One core leaves nothing to gain; plan for more with --cores.");
    if (run->samples < FEW_SAMPLES && (cause != CAUSE_SYSTEM || run->seconds < 0.1))
        return g_strdup_printf("The run was too short: it gave %" G_GUINT64_FORMAT
                               " samples. Record one that computes for half a second or more.",
                               run->samples);
    if (plan->scenario.cores <= plan->survey->concurrency * 1.1 && cause == CAUSE_TOO_SMALL)
        return g_strdup_printf(
            "The program already keeps %.1f cores busy; plan for more with --cores.",
            plan->survey->concurrency);
    return g_strdup_printf(
        "%.0f%% of the run %s.%s", 100 * share, causes[cause],
        lacks_lines(plan->profile) ? " Most of the code that ran has no debug information." : "");
}

#define add_note(plan, ...) g_ptr_array_add((plan)->notes, g_strdup_printf(__VA_ARGS__))

static void note_run(Plan *plan)
{
    const RunFacts *run = &plan->profile->run;
    double taken = (double)run->samples, lost = (double)run->lost;
    if (lost > 0)
        add_note(plan, "%" G_GUINT64_FORMAT " samples (%.1f%%) were lost.", run->lost,
                 100 * lost / (taken + lost));
    if (taken > 0 && (double)run->incomplete_stacks >= NOTABLE_SHARE * taken)
        add_note(
            plan,
            "%.0f%% of the stacks are incomplete, so outer regions may take more time than shown.",
            100 * (double)run->incomplete_stacks / taken);
    if (run->interrupted)
        add_note(plan, "The recording covers only part of the program's run.");
}

static bool rests_on_the_input(const Plan *plan)
{
    for (guint i = 0; i < plan->steps->len; i++)
        if (g_array_index(plan->steps, Step, i).candidate->finding.evidence > EVIDENCE_PROVED)
            return true;
    return false;
}

void remarks_add_notes(Plan *plan)
{
    const Profile *profile = plan->profile;
    if (rests_on_the_input(plan))
        add_note(plan, "A step that is not proved holds only for the inputs that were run. Run "
                       "`kremperf verify` on each input that matters.");
    for (guint i = 0; i < profile->sources->len; i++) {
        const SourceFile *source = &g_array_index(profile->sources, SourceFile, i);
        if (source->is_stale)
            add_note(plan, "%s is not the text that was built, so its lines may be wrong.",
                     source->path);
    }
    note_run(plan);
    for (guint i = 0; i < profile->notes->len; i++)
        add_note(plan, "%s", (const char *)g_ptr_array_index(profile->notes, i));
}
