/* Gathers the obligations from all the copies of a goal. It is refuted by a witness that its plan
 * does not allow for, and passes if it ran more than one iteration with nothing left open or
 * unchecked. */
#include "fuse/verify/goal_check.h"

#include "fuse/verdict/conclusion.h"
#include "profile/merge.h"

#include <math.h>

/* The run, over all the copies. */
typedef struct {
    GArray *obligations;
    const Obligation *witness, *open;
    const char *gap; /* why it is not verified, or NULL */
    bool is_proved;
    const Obligation *carried; /* the first dependence, whether or not an edit deals with it */
    uint64_t entries;
    double trips;
} Summary;

GoalCheck goal_check_new(const VerifyGoal *goal)
{
    GoalCheck goal_check = {*goal, *goal->finding,
                            .checks =
                                g_ptr_array_new_with_free_func((GDestroyNotify)copy_check_free)};
    if (goal->finding->verdict == VERDICT_DOACROSS && !goal->is_wavefront)
        goal_check.expected.verdict = VERDICT_SERIAL;
    return goal_check;
}

/* The first dependence that no edit deals with, or NULL. */
static const Obligation *find_witness(GoalCheck *goal_check, const GArray *obligations)
{
    const VerifyGoal *goal = &goal_check->goal;
    g_auto(Finding) seen = finding_copy(goal->finding);
    const Obligation *witness = NULL;
    for (guint i = 0; i < obligations->len; i++) {
        const Obligation *one = obligation_at(obligations, i);
        if (one->status == OBLIGATION_OPEN || !one->has_dependence)
            continue;
        guint known = finding_dependence_count(&seen);
        finding_merge_dependence(&seen, &one->dependence);
        bool is_new = finding_dependence_count(&seen) > known;
        if (one->status == OBLIGATION_REFUTED && (!witness || is_new))
            witness = witness && !verdict_is_carried(goal->finding->verdict) ? witness : one;
    }
    seen.verdict = VERDICT_SERIAL;
    if (!witness || finding_dependence_count(&seen) == goal_check->tolerated_count)
        return NULL;
    if (!goal->tolerates || !goal->tolerates(goal->context, goal->subject, &seen))
        return witness;
    goal_check->tolerated_count = finding_dependence_count(&seen);
    return NULL;
}

static Summary summarise(const GoalCheck *goal_check)
{
    Summary summary = {obligations_new(), .gap = goal_check->gap, .is_proved = true};
    bool has_repeated = false;
    for (guint i = 0; i < goal_check->checks->len; i++) {
        const CopyCheck *check = goal_check->checks->pdata[i];
        has_repeated |= copy_check_gather(check, goal_check->goal.finding, summary.obligations);
        summary.gap = summary.gap ? summary.gap : check->checkpoint->gap;
        summary.is_proved &= copy_check_is_proved(check);
        if (!check->traced || check->parts)
            continue;
        summary.entries += check->cleared_entries + check->traced->entries;
        summary.trips += check->cleared_trips +
                         (double)check->traced->entry_trips * check->model->unrolling.factor;
    }
    for (guint i = 0; i < summary.obligations->len; i++) {
        const Obligation *one = obligation_at(summary.obligations, i);
        if (one->status == OBLIGATION_OPEN && !summary.open)
            summary.open = one;
        if (one->status == OBLIGATION_REFUTED && !summary.carried)
            summary.carried = one;
    }
    summary.witness = find_witness((GoalCheck *)goal_check, summary.obligations);
    if (summary.open)
        summary.gap = summary.open->note;
    if (!summary.gap && !(has_repeated && goal_check->is_loaded))
        summary.gap = g_intern_static_string("this run did not go round it");
    return summary;
}

static void summary_clear(Summary *summary)
{
    g_array_unref(summary->obligations);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Summary, summary_clear)

VerifyOutcome goal_check_outcome(const GoalCheck *goal_check)
{
    g_auto(Summary) summary = summarise(goal_check);
    if (summary.witness)
        return (VerifyOutcome){VERIFY_REFUTED, reason_for_witness(&summary.witness->dependence)};
    if (summary.carried && !summary.gap && !verdict_is_carried(goal_check->goal.finding->verdict))
        return (VerifyOutcome){VERIFY_PASSED, reason_for_witness(&summary.carried->dependence)};
    return (VerifyOutcome){summary.gap ? VERIFY_UNCHECKED : VERIFY_PASSED, summary.gap};
}

bool goal_check_finds_witness(const GoalCheck *goal_check)
{
    return goal_check_outcome(goal_check).status == VERIFY_REFUTED;
}

const char *goal_check_dead_end(const GoalCheck *goal_check)
{
    g_auto(Summary) summary = summarise(goal_check);
    return summary.open && summary.open->kind == OBLIGATION_COVERAGE ? summary.open->note : NULL;
}

/* Keeps the dependences that earlier runs saw. A clause for an array that only the static tests
 * suggested is dropped once a run has checked every entry. */
static void add_earlier(GArray *obligations, const Finding *finding, bool is_whole)
{
    for (guint i = 0; i < finding_dependence_count(finding); i++) {
        const Dependence *dependence = finding_dependence(finding, i);
        bool blocks = dependence_blocks(dependence);
        bool was_seen = finding->evidence != EVIDENCE_PROVED && finding->verdict != VERDICT_UNKNOWN;
        if (blocks || was_seen || !is_whole || !dependence->is_array)
            obligations_add(obligations,
                            &(Obligation){OBLIGATION_MEMORY,
                                          blocks ? OBLIGATION_REFUTED : OBLIGATION_DISCHARGED,
                                          .has_dependence = true, .dependence = *dependence});
    }
}

/* A run that did not check the loop leaves the evidence as it was, unless it met something that it
 * could not settle. */
static Evidence evidence_after(const Summary *run, Evidence before)
{
    if (run->witness || !run->gap)
        return run->is_proved && !run->witness ? EVIDENCE_PROVED : EVIDENCE_VERIFIED;
    return run->open && evidence_is_certain(before) ? EVIDENCE_PROBED : before;
}

void goal_check_revise(const GoalCheck *goal_check, Finding *finding)
{
    g_auto(Summary) run = summarise(goal_check);
    bool is_whole = !run.gap && !run.witness;
    bool was_carried = verdict_is_carried(finding->verdict);
    if (!is_whole && !run.carried && !run.open && !verdict_is_parallel(finding->verdict))
        return;
    if (!is_whole && !run.carried && finding->verdict == VERDICT_UNKNOWN)
        return;
    finding->is_checked_whole =
        is_whole || (finding->is_checked_whole && !run.witness && !run.open);
    g_autoptr(GArray) obligations = obligations_new();
    const char *note = !run.gap || evidence_is_certain(evidence_after(&run, finding->evidence))
                           ? NULL
                           : reason_printf("`verify` could not make sure, since %s", run.gap);
    obligations_add(obligations, &(Obligation){.status = OBLIGATION_DISCHARGED, .note = note});
    if (run.witness)
        obligations_add(obligations, run.witness);
    add_earlier(obligations, finding, is_whole);
    for (guint i = 0; i < run.obligations->len; i++)
        if (obligation_at(run.obligations, i)->status != OBLIGATION_OPEN)
            obligations_add(obligations, obligation_at(run.obligations, i));
    Evidence evidence = evidence_after(&run, finding->evidence);
    for (guint i = 0; i < obligations->len; i++)
        obligation_at(obligations, i)->evidence = evidence;

    if (is_whole) {
        bool adds_up = finding->evidence == EVIDENCE_VERIFIED;
        finding->instances = run.entries + (adds_up ? finding->instances : 0);
        finding->trials = 0;
    } else if (run.witness) {
        finding->instances = finding->trials = 0;
    }
    if (isnan(finding->trip_count) && run.entries)
        finding->trip_count = run.trips / (double)run.entries;
    /* A chain that was not timed is taken to be the whole iteration. */
    if (run.witness || (run.carried && !verdict_is_carried(goal_check->goal.finding->verdict)))
        finding->self_parallelism = 1;
    else if (!was_carried)
        finding->self_parallelism = goal_check->goal.finding->self_parallelism;
    finding_decide(finding, obligations);
}
