/* kremperf verify: runs the program again, and adds what it checked to the profile. */
#include "cli/inputs.h"
#include "cli/terminal.h"
#include "fuse/verify/verifier.h"
#include "planner/advising.h"
#include "planner/goals.h"
#include "planner/lookup.h"
#include "planner/planning.h"
#include "profile/store/store.h"
#include "sampler/program_check.h"
#include "sampler/subject.h"

enum { STATUS_OWN_FAILURE = 125, POLL_MS = 100 };
static const char CUT_SHORT[] = "a signal cut the run short";

extern const Command verify_command;

typedef struct {
    char *path;
    char **only;
    Planning planning;
    Profile *profile;
    Plan *plan;
    GArray *goals;
    Verifier *verifier;
    Subject *subject;
    Progress progress;
} Verification;

static void verification_clear(Verification *verification)
{
    subject_free(verification->subject);
    verifier_free(verification->verifier);
    g_clear_pointer(&verification->goals, g_array_unref);
    plan_free(verification->plan);
    profile_free(verification->profile);
    planning_clear(&verification->planning);
    g_strfreev(verification->only);
    g_free(verification->path);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Verification, verification_clear)

static bool parse_options(Verification *verification, int *argc, char ***argv, GError **error)
{
    const GOptionEntry entries[] = {
        {"input", 'i', 0, G_OPTION_ARG_FILENAME, &verification->path,
         "Read this profile and add to it (default " DEFAULT_PROFILE_PATH ")", "FILE"},
        {"only", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &verification->only,
         "Check only this rank, FILE:LINE or function; may be repeated", "REGION"},
        {"cores", 0, 0, G_OPTION_ARG_FILENAME, &verification->planning.cores,
         "Check the plan for N cores (default: those of the recorded machine)", "N"},
        {"cilk", 0, 0, G_OPTION_ARG_NONE, &verification->planning.cilk,
         "Check the plan of tasks and nested loops", NULL},
        G_OPTION_ENTRY_NULL,
    };
    if (!command_parse(&verify_command, entries, argc, argv, error))
        return false;
    if (!verification->path)
        verification->path = g_strdup(DEFAULT_PROFILE_PATH);
    return *argc > 1 || command_misuse(error, "give the program to run, with its arguments");
}

static bool tolerates(void *plan, const void *candidate, const Finding *seen)
{
    return plan_edits_cover(plan, candidate, seen);
}

static bool choose_goals(Verification *verification, GError **error)
{
    if (!(verification->profile = profile_load(verification->path, NULL, error)) ||
        !(verification->plan = planning_run(&verification->planning, verification->profile, error)))
        return false;
    g_autoptr(GArray) planned =
        plan_goals(verification->plan, (const char *const *)verification->only, error);
    if (!planned)
        return false;
    GArray *goals = verification->goals = g_array_new(false, false, sizeof(VerifyGoal));
    for (guint i = 0; i < planned->len; i++) {
        const PlanGoal *goal = &g_array_index(planned, PlanGoal, i);
        const Candidate *candidate = goal->candidate;
        VerifyGoal added = {.site = &candidate->region->site,
                            .finding = &candidate->finding,
                            .outer = goal->outer,
                            .is_wavefront = !candidate_is_rewritten(candidate),
                            .tolerates = tolerates,
                            .context = verification->plan,
                            .subject = candidate,
                            .layout = candidate->advice.layout};
        g_array_append_val(goals, added);
    }
    verification->verifier =
        verifier_new(verification->profile, (const VerifyGoal *)goals->data, goals->len);
    return true;
}

/* Everything that can fail before the program runs. */
static bool prepare(Verification *verification, char **command, GError **error)
{
    g_autofree char *program = g_find_program_in_path(*command);
    return choose_goals(verification, error) && store_check_revisable(verification->path, error) &&
           verifier_check_build(verification->profile, program, error) &&
           program_check(*command, error) &&
           (verification->subject = subject_fork(command, NULL, error)) &&
           verifier_seize(subject_pid(verification->subject), error);
}

static bool attend(void *context, uint64_t checked_entries)
{
    Verification *verification = context;
    struct pollfd watched[SUBJECT_WATCH_COUNT];
    subject_watch(verification->subject, watched);
    poll(watched, SUBJECT_WATCH_COUNT, POLL_MS);
    progress_update(&verification->progress, checked_entries, 0);
    return subject_attend(verification->subject);
}

static void suspended(void *context, int signal)
{
    subject_suspend(((Verification *)context)->subject, signal);
}

static void report(const Verification *verification, bool is_cut_short)
{
    guint counts[VERIFY_REFUTED + 1] = {0};
    for (guint i = 0; i < verification->goals->len; i++) {
        const VerifyGoal *goal = &g_array_index(verification->goals, VerifyGoal, i);
        VerifyOutcome outcome = verifier_outcome(verification->verifier, i);
        if (outcome.status == VERIFY_UNCHECKED && goal->outer != NO_GOAL &&
            verifier_outcome(verification->verifier, (guint)goal->outer).status != VERIFY_REFUTED)
            continue;
        counts[outcome.status]++;
        g_autofree char *location = lookup_location(goal->site);
        if (outcome.status == VERIFY_PASSED && outcome.reason)
            terminal_note("%s needs an edit, which the plan now has: %s", location, outcome.reason);
        if (outcome.status == VERIFY_REFUTED ||
            (outcome.status == VERIFY_UNCHECKED && !is_cut_short))
            terminal_note("%s is %s: %s", location,
                          outcome.status == VERIFY_REFUTED ? "refuted" : "not verified",
                          outcome.reason);
    }
    if (is_cut_short)
        terminal_note("the rest is not verified: %s", CUT_SHORT);
    if (verification->goals->len == 0)
        terminal_note("%s has nothing to verify", verification->path);
    else
        terminal_note("%u passed, %u refuted, %u not verified; added to %s", counts[VERIFY_PASSED],
                      counts[VERIFY_REFUTED], counts[VERIFY_UNCHECKED], verification->path);
}

static int run(int argc, char **argv, GError **error)
{
    g_auto(Verification) verification = {0};
    if (!parse_options(&verification, &argc, &argv, error))
        return 0;
    g_autofree char **command = memcpy(g_new0(char *, argc), argv + 1, (argc - 1) * sizeof *argv);
    if (!prepare(&verification, command, error))
        return 0;
    Subject *subject = verification.subject;
    if (!subject_release(subject, error))
        return subject_status(subject);
    verification.progress = progress_start("verifying, entries checked");
    bool is_same_build = verifier_run(verification.verifier, subject_pid(subject),
                                      &(VerifyHost){&verification, attend, suspended}, error);
    progress_finish(&verification.progress);
    bool is_cut_short = subject_was_interrupted(subject) || subject_was_killed(subject);
    if (is_cut_short)
        verifier_interrupt(verification.verifier, CUT_SHORT);
    if (!is_same_build ||
        !store_revise(verification.path, verifier_revise, verification.verifier, error))
        return 0;
    report(&verification, is_cut_short);
    return subject_status(subject);
}

const Command verify_command = {
    .name = "verify",
    .arguments = "[--] PROGRAM [ARGUMENT...]",
    .summary = "Run the program again and check every iteration of the plan",
    .description =
        "Marks each planned loop as verified for this input, or finds the conflict that\n"
        "rules it out, and adds that to the profile. Run it once for each input that\n"
        "matters. The exit status is the program's, or 125 if kremperf itself fails.\n"
        "Ctrl-C keeps the conflicts that were found.\n",
    .examples = "kremperf verify -- ./program input.txt\n"
                "kremperf verify --cores 16 --only solver.c:120 -- ./solver large.txt\n",
    .runs_program = true,
    .failure_status = STATUS_OWN_FAILURE,
    .run = run,
};
