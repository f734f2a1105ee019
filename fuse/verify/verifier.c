/* Finds the goals' copies in each image that the program loads, and answers the inspector. */
#include "fuse/verify/verifier.h"

#include "fuse/regions/process_table.h"
#include "fuse/source/runtime_library.h"
#include "fuse/traces/trace_requests.h"
#include "fuse/verify/goal_check.h"
#include "fuse/verify/task_check.h"
#include "sampler/process_scan.h"

#include <inttypes.h>

struct Verifier {
    const Profile *profile;
    GoalCheck *goal_checks;
    guint count;
    TaskChecks *tasks;
    const VerifyHost *host;
    ProcessTable *processes;
    CfgCache *cfgs;
    SourceCache *sources;
    ModelCache *models;
    GHashTable *binaries; /* the set of those that were searched */
    GPtrArray *checkpoints;
    uint64_t checked_entries;
    GError *error;
};

Verifier *verifier_new(const Profile *profile, const VerifyGoal *goals, guint count)
{
    Verifier *verifier = g_new(Verifier, 1);
    *verifier = (Verifier){.profile = profile,
                           .goal_checks = g_new(GoalCheck, count),
                           .count = count,
                           .tasks = task_checks_new(),
                           .processes = process_table_new(true, (FileOpener){0}),
                           .cfgs = cfg_cache_new(),
                           .sources = source_cache_new(),
                           .binaries = g_hash_table_new(NULL, NULL),
                           .checkpoints = g_ptr_array_new()};
    verifier->models = model_cache_new(verifier->cfgs);
    for (guint i = 0; i < count; i++) {
        verifier->goal_checks[i] = goal_check_new(&goals[i]);
        if (goals[i].layout)
            task_checks_add_goal(verifier->tasks, &verifier->goal_checks[i].goal);
    }
    return verifier;
}

void verifier_free(Verifier *verifier)
{
    if (!verifier)
        return;
    for (guint i = 0; i < verifier->count; i++)
        g_ptr_array_unref(verifier->goal_checks[i].checks);
    task_checks_free(verifier->tasks);
    g_free(verifier->goal_checks);
    g_ptr_array_unref(verifier->checkpoints);
    g_hash_table_unref(verifier->binaries);
    model_cache_free(verifier->models);
    source_cache_free(verifier->sources);
    cfg_cache_free(verifier->cfgs);
    process_table_free(verifier->processes);
    g_free(verifier);
}

/* Fails only for a rebuilt file of the user's. System libraries may be upgraded, and a wrapper
 * program is in no profile. */
static bool check_build(const Profile *profile, Binary *binary, GError **error)
{
    if (profile_build(profile, g_intern_string(binary_build_id(binary))))
        return true;
    g_autofree char *name = g_path_get_basename(binary_path(binary));
    for (guint i = 0; i < profile->builds->len; i++) {
        const Build *build = &g_array_index(profile->builds, Build, i);
        g_autofree char *recorded = g_path_get_basename(build->path ? build->path : "");
        if (build->has_lines && g_str_equal(name, recorded) &&
            runtime_library_kind(build->path) == RUNTIME_NONE) {
            g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
                        "%s is not the build that was recorded; record it again, and then verify",
                        binary_path(binary));
            return false;
        }
    }
    return true;
}

bool verifier_check_build(const Profile *profile, const char *path, GError **error)
{
    g_autoptr(Binary) binary = path ? binary_open(path, NULL) : NULL;
    return !binary || check_build(profile, binary, error);
}

static bool is_own_build(const GoalCheck *goal_check, Binary *binary)
{
    return g_strcmp0(goal_check->goal.site->build, binary_build_id(binary)) == 0;
}

static bool is_spare(const Verifier *verifier, const GoalCheck *goal_check)
{
    return goal_check->goal.outer != NO_GOAL &&
           !verifier->goal_checks[goal_check->goal.outer].is_refuted;
}

static void add_checks(Verifier *verifier, GoalCheck *goal_check, Binary *binary,
                       const GArray *images)
{
    const Site *site = goal_check->goal.site;
    guint known = goal_check->checks->len;
    if (site->kind == REGION_LOOP) {
        g_autoptr(GArray) copies =
            loop_copies_find(verifier->cfgs, verifier->sources, binary, site, G_MAXDOUBLE);
        for (guint i = 0; i < copies->len; i++)
            copy_checks_add(goal_check->checks, &g_array_index(copies, LoopCopy, i), copies,
                            &goal_check->expected, verifier->models, images);
    }
    goal_check->is_loaded |= is_own_build(goal_check, binary);
    for (guint i = known; i < goal_check->checks->len; i++) {
        CopyCheck *check = goal_check->checks->pdata[i];
        check->goal_check = goal_check;
        check->checkpoint->is_spare = is_spare(verifier, goal_check);
        g_ptr_array_add(verifier->checkpoints, check->checkpoint);
    }
}

static bool has_goal(const Verifier *verifier, const GArray *images)
{
    for (guint i = 0; i < images->len; i++)
        for (guint j = 0; j < verifier->count; j++)
            if (is_own_build(&verifier->goal_checks[j],
                             g_array_index(images, LoadedImage, i).binary))
                return true;
    return false;
}

/* A loop in a header may have copies in any image of its process. */
static void meet(void *context, const GArray *images)
{
    Verifier *verifier = context;
    bool is_wanted = has_goal(verifier, images);
    for (guint i = 0; i < images->len && !verifier->error; i++) {
        Binary *binary = g_array_index(images, LoadedImage, i).binary;
        if (!check_build(verifier->profile, binary, &verifier->error) || !is_wanted ||
            runtime_library_kind(binary_path(binary)) != RUNTIME_NONE ||
            !g_hash_table_add(verifier->binaries, binary))
            continue;
        for (guint j = 0; j < verifier->count; j++)
            add_checks(verifier, &verifier->goal_checks[j], binary, images);
        task_checks_search(verifier->tasks, verifier->cfgs, binary, verifier->checkpoints);
    }
}

static void apply_event(void *processes, const Event *event)
{
    process_table_apply(processes, event);
}

/* The process is forgotten again, so that the table does not grow with the children. */
static GArray *list_images(void *context, pid_t tid)
{
    ProcessTable *table = ((Verifier *)context)->processes;
    Event event = {.kind = EVENT_NAME, .pid = tid, .tid = tid, .name.is_exec = true};
    Process *process = process_table_apply(table, &event);
    process_announce_mappings(tid, &(EventSink){apply_event, table}, NULL);
    GArray *images = process_loaded_images(process);
    event.kind = EVENT_EXIT;
    process_table_apply(table, &event);
    return images;
}

static bool clears(void *context, Checkpoint *checkpoint, Snapshot *process, const GArray *images)
{
    Verifier *verifier = context;
    CopyCheck *check = checkpoint->request.question.owner;
    bool is_clear =
        copy_check_clears(check, &check->goal_check->expected, verifier->models, process, images);
    verifier->checked_entries += is_clear;
    return is_clear;
}

static void steered(G_GNUC_UNUSED void *context, Checkpoint *checkpoint, Snapshot *process,
                    GArray *memory, uint64_t instructions, uint64_t trips)
{
    const CopyCheck *check = checkpoint->request.question.owner;
    EntrySize size = {(double)instructions, (double)trips * check->model->unrolling.factor};
    if (memory)
        repeats_add(check->repeats, check->digest, size, memory, process);
    else
        repeats_add_failure(check->repeats);
}

static void refute(Verifier *verifier, GoalCheck *refuted)
{
    refuted->is_refuted = true;
    for (guint i = 0; i < verifier->count; i++) {
        const GoalCheck *goal_check = &verifier->goal_checks[i];
        for (guint j = 0; j < goal_check->checks->len; j++) {
            Checkpoint *checkpoint = ((CopyCheck *)goal_check->checks->pdata[j])->checkpoint;
            checkpoint->is_spare = is_spare(verifier, goal_check);
            checkpoint->kind = goal_check == refuted ? CHECK_NOTHING : checkpoint->kind;
        }
    }
}

/* An interim result is kept only if it is the last, since the same conflicts will come again. */
static void add_answer(Verifier *verifier, TraceReport report, TraceAnswer answer, bool is_interim)
{
    CopyCheck *check = answer.owner;
    const WatchResult *result = answer.result;
    bool is_telling = result->is_carried || result->compared >= 2;
    if (check->goal_check->is_refuted || (is_interim && !is_telling))
        return;
    TracedLoop *kept = check->traced;
    if (is_interim)
        check->traced = traced_loop_new(kept->cfg, &kept->statement, kept->model);
    else
        verifier->checked_entries += result->entries;
    check->traced->is_exhaustive = true;
    answer.owner = check->traced;
    report.answers = &answer;
    report.answer_count = 1;
    trace_report_enter(&report);
    copy_check_add_hazards(check, result, answer.bias);
    bool may_refute = answer.status == TRACE_CARRIED || check->obligations->len;
    if (may_refute && goal_check_finds_witness(check->goal_check))
        refute(verifier, check->goal_check);
    else if (check->traced->instructions > FUTILE_INSTRUCTIONS &&
             goal_check_dead_end(check->goal_check))
        checkpoint_give_up(check->checkpoint, goal_check_dead_end(check->goal_check));
    if (is_interim) {
        bool is_last = check->checkpoint->kind == CHECK_NOTHING;
        TracedLoop *dropped = is_last ? kept : check->traced;
        check->traced = is_last ? check->traced : kept;
        traced_loop_free(dropped);
    }
}

static void listen(void *context, TraceReport *report, bool is_interim)
{
    Verifier *verifier = context;
    for (int i = 0; i < report->answer_count; i++) {
        if (report->answers[i].result->watch->host)
            task_checks_add_answer(verifier->tasks, report, &report->answers[i]);
        else
            add_answer(verifier, *report, report->answers[i], is_interim);
    }
    for (guint i = 0; i < verifier->count; i++) {
        GoalCheck *goal_check = &verifier->goal_checks[i];
        if (goal_check->goal.layout && !goal_check->is_refuted &&
            verifier_outcome(verifier, i).status == VERIFY_REFUTED)
            refute(verifier, goal_check);
    }
}

static bool attend(void *context)
{
    const Verifier *verifier = context;
    return verifier->host->attend(verifier->host->context, verifier->checked_entries);
}

static void suspended(void *context, int signal)
{
    const VerifyHost *host = ((Verifier *)context)->host;
    host->suspended(host->context, signal);
}

bool verifier_seize(pid_t child, GError **error)
{
    return inspector_seize(child, error);
}

bool verifier_run(Verifier *verifier, pid_t child, const VerifyHost *host, GError **error)
{
    verifier->host = host;
    inspector_run(child,
                  &(InspectorOptions){verifier, verifier->checkpoints, trace_owner_of, attend,
                                      suspended, list_images, meet, clears, steered, listen});
    for (guint i = 0; i < verifier->checkpoints->len; i++) {
        const TraceQuestion *question =
            &((Checkpoint *)verifier->checkpoints->pdata[i])->request.question;
        const CopyCheck *check = question->host ? NULL : question->owner;
        if (check && check->traced && check->model)
            g_debug("line %d: %" PRIu64 " entries cleared, %" PRIu64 " traced in %" PRIu64
                    " instructions",
                    check->goal_check->goal.site->line, check->cleared_entries,
                    check->traced->entries, check->traced->instructions);
    }
    if (!verifier->error && verifier->count && !g_hash_table_size(verifier->binaries))
        g_set_error(&verifier->error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
                    "the build that was recorded did not run; name that program, or record this "
                    "one first");
    if (!verifier->error)
        return true;
    g_propagate_error(error, g_steal_pointer(&verifier->error));
    return false;
}

void verifier_interrupt(Verifier *verifier, const char *reason)
{
    for (guint i = 0; i < verifier->count; i++)
        verifier->goal_checks[i].gap = g_intern_string(reason);
}

VerifyOutcome verifier_outcome(const Verifier *verifier, guint goal)
{
    const GoalCheck *goal_check = &verifier->goal_checks[goal];
    return goal_check->goal.layout
               ? task_checks_outcome(verifier->tasks, &goal_check->goal, goal_check->gap)
               : goal_check_outcome(goal_check);
}

static bool is_same_source(const Site *first, const Site *second)
{
    return first->kind == second->kind &&
           (first->line ? first->file == second->file && first->line == second->line
                        : !second->line && first->address == second->address);
}

bool verifier_revise(void *context, const Site *site, const Site *parent, Finding *finding)
{
    const Verifier *verifier = context;
    if (site->kind == REGION_LOOP && site->line && is_same_source(site, parent))
        return false;
    for (guint i = 0; i < verifier->count; i++) {
        const GoalCheck *goal_check = &verifier->goal_checks[i];
        GHashTableIter binaries;
        g_hash_table_iter_init(&binaries, verifier->binaries);
        for (void *binary; is_same_source(goal_check->goal.site, site) &&
                           g_hash_table_iter_next(&binaries, &binary, NULL);) {
            if (g_strcmp0(site->build, binary_build_id(binary)) != 0)
                continue;
            bool is_dropped_spare = is_spare(verifier, goal_check) &&
                                    verifier_outcome(verifier, i).status == VERIFY_UNCHECKED;
            if (!is_dropped_spare && goal_check->goal.layout)
                task_checks_revise(verifier->tasks, &goal_check->goal, goal_check->gap, finding);
            else if (!is_dropped_spare)
                goal_check_revise(goal_check, finding);
            return !is_dropped_spare;
        }
    }
    return false;
}
