#include "fuse/verify/task_check.h"

#include "fuse/traces/trace_requests.h"
#include "fuse/verify/cutoff.h"
#include "profile/decide.h"

#include <math.h>

/* What the OpenMP runtime puts on the stack between a task and one inside it. */
enum { TASK_FRAME_BYTES = 768 };
/* An atomic update that other threads contend for takes the time of some hundred instructions. */
enum { INSTRUCTIONS_PER_ATOMIC = 1000 };
static const double LEAST_PARALLELISM = 1.1;

typedef struct {
    TaskedFunction function;
    const VerifyGoal *goal;
    const char *objection; /* the first race in words, or NULL */
} TaskCheck;

typedef struct {
    TaskHost *host;
    TracedLoop *traced; /* only to name what races */
    Checkpoint *checkpoint;
} HostCheck;

struct TaskChecks {
    GPtrArray *goals; /* of TaskCheck */
    GPtrArray *hosts; /* of HostCheck */
};

static void task_check_free(void *data)
{
    TaskTally *tally = &((TaskCheck *)data)->function.tally;
    g_free(tally->spawns);
    g_hash_table_unref(tally->atomics);
    g_hash_table_unref(tally->copied_stores);
    g_array_unref(tally->depths);
    g_free(data);
}

static void host_check_free(void *data)
{
    HostCheck *check = data;
    checkpoint_free(check->checkpoint);
    traced_loop_free(check->traced);
    task_host_free(check->host);
    g_free(check);
}

TaskChecks *task_checks_new(void)
{
    TaskChecks checks = {g_ptr_array_new_with_free_func(task_check_free),
                         g_ptr_array_new_with_free_func(host_check_free)};
    return g_memdup2(&checks, sizeof checks);
}

void task_checks_free(TaskChecks *checks)
{
    g_ptr_array_unref(checks->hosts);
    g_ptr_array_unref(checks->goals);
    g_free(checks);
}

static const Task *task_at(const TaskCheck *check, guint spawn)
{
    return &g_array_index(check->goal->layout->spawns, Spawn, spawn).task;
}

/* A wait that an earlier run needed stays. */
void task_checks_add_goal(TaskChecks *checks, const VerifyGoal *goal)
{
    guint count = goal->layout->spawns->len;
    TaskCheck *check = g_new0(TaskCheck, 1);
    check->goal = goal;
    check->function.layout = goal->layout;
    check->function.tally = (TaskTally){.spawns = g_new0(SpawnTally, count),
                                        .atomics = g_hash_table_new(NULL, NULL),
                                        .copied_stores = g_hash_table_new(NULL, NULL),
                                        .spawn_count = (int)count,
                                        .depths = g_array_new(false, true, sizeof(DepthTally))};
    for (guint i = 0; i < count; i++) {
        const Task *known = finding_checked_task(goal->finding, task_at(check, i));
        check->function.tally.spawns[i].waits = known && known->waits;
    }
    g_ptr_array_add(checks->goals, check);
}

void task_checks_search(TaskChecks *checks, CfgCache *cfgs, Binary *binary, GPtrArray *checkpoints)
{
    g_autoptr(GPtrArray) functions = g_ptr_array_new();
    g_autoptr(GPtrArray) holders = g_ptr_array_new();
    for (guint i = 0; i < checks->goals->len; i++) {
        TaskedFunction *function = &((TaskCheck *)checks->goals->pdata[i])->function;
        g_ptr_array_add(functions, function);
        task_hosts_find(cfgs, binary, function, holders);
    }
    for (guint i = 0; i < holders->len; i++) {
        TraceQuestion question = {.cfg = holders->pdata[i], .loop = NO_LOOP};
        for (int argument = 0; argument < ABI_INTEGER_ARGUMENTS; argument++)
            question.followed |= UINT64_C(1) << abi.integer_arguments[argument];
        HostCheck *check = g_new(HostCheck, 1);
        question.host = check->host = task_host_new(question.cfg, functions);
        question.owner = check->traced = traced_loop_new(question.cfg, &(LoopStatement){0}, NULL);
        check->checkpoint = checkpoint_new(CHECK_BY_TRACE, &question);
        g_ptr_array_add(checks->hosts, check);
        g_ptr_array_add(checkpoints, check->checkpoint);
    }
}

static const char *word_race(const TaskCheck *check, const TraceReport *report,
                             const TraceAnswer *answer)
{
    const Race *race = &check->function.tally.race;
    Conflict conflict = {.kind = race->routine ? DEPENDENCE_STATE : DEPENDENCE_FLOW,
                         .sink = race->instruction,
                         .anchor = race->entry,
                         .routine = race->routine,
                         .location = NO_REGISTER,
                         .address = race->address,
                         .frame.stack_pointer = race->frame_top - abi.return_address_bytes};
    Dependence seen = trace_report_describe(report, answer, &conflict);
    const char *what = reason_quoted(seen.name, "memory");
    int line = task_at(check, race->spawn)->line;
    if (race->routine)
        return reason_printf("the call at line %d uses %s, which must run in order", line, what);
    return reason_printf("the call at line %d %s %s, and %s %s it while that call would be running",
                         line, race->is_anti ? "reads" : "writes", what, reason_line(seen.sink),
                         race->is_flow ? "reads" : "overwrites");
}

/* Whether some spawn could still be of use: the last of a plain group has nothing to run beside. */
static bool has_hope(const TaskCheck *check)
{
    const GArray *groups = check->goal->layout->groups;
    for (guint i = 0; i < groups->len; i++) {
        const SpawnGroup *group = &g_array_index(groups, SpawnGroup, i);
        for (int spawn = 0; spawn < group->count - !group->is_loop; spawn++)
            if (!check->function.tally.spawns[group->first + spawn].waits)
                return true;
    }
    return false;
}

static bool holds(const HostCheck *host, const TaskCheck *check)
{
    return g_ptr_array_find(host->host->tallies, &check->function.tally, NULL);
}

void task_checks_add_answer(TaskChecks *checks, const TraceReport *report,
                            const TraceAnswer *answer)
{
    for (guint i = 0; i < checks->goals->len; i++) {
        TaskCheck *check = checks->goals->pdata[i];
        if (check->function.tally.has_race && !check->objection)
            check->objection = word_race(check, report, answer);
    }
    for (guint i = 0; i < checks->hosts->len; i++) {
        HostCheck *host = checks->hosts->pdata[i];
        bool is_wanted = false;
        for (guint j = 0; j < checks->goals->len; j++) {
            const TaskCheck *check = checks->goals->pdata[j];
            is_wanted |= holds(host, check) && has_hope(check) && !check->function.gap;
        }
        host->checkpoint->kind = is_wanted ? host->checkpoint->kind : CHECK_NOTHING;
    }
}

static const TaskCheck *check_of(const TaskChecks *checks, const VerifyGoal *goal)
{
    const TaskCheck *const *check = (const TaskCheck *const *)checks->goals->pdata;
    while ((*check)->goal != goal)
        check++;
    return *check;
}

static bool overlaps(const TaskCheck *check, const SpawnGroup *group, int spawn)
{
    const SpawnTally *tally = &check->function.tally.spawns[spawn];
    return !tally->waits && tally->overlaps &&
           (group->is_loop || spawn + 1 < group->first + group->count);
}

static const char *find_gap(const TaskChecks *checks, const TaskCheck *check)
{
    const GArray *groups = check->goal->layout->groups;
    bool has_overlap = false;
    for (guint i = 0; i < checks->hosts->len; i++) {
        const HostCheck *host = checks->hosts->pdata[i];
        if (holds(host, check) && host->checkpoint->gap)
            return host->checkpoint->gap;
    }
    for (guint i = 0; i < groups->len; i++) {
        const SpawnGroup *group = &g_array_index(groups, SpawnGroup, i);
        for (int spawn = group->first; spawn < group->first + group->count; spawn++)
            has_overlap |= overlaps(check, group, spawn);
    }
    return check->function.gap ? check->function.gap
           : has_overlap       ? NULL
                               : "this run made no two of its calls that could be tasks";
}

/* What rules out every task of a function, though no two of them race. */
static const char *find_hazard(const TaskedFunction *function)
{
    const TaskTally *tally = &function->tally;
    if (tally->was_abandoned)
        return "an exception, `longjmp` or `exit` left one of its calls, which no task may";
    if (tally->stack_bytes + (uint64_t)tally->depths->len * TASK_FRAME_BYTES > THREAD_STACK_BYTES)
        return "its calls take over 2 MB of stack, which a thread may not get";
    if (function->layout->has_totals && tally->work &&
        tally->contended > tally->work / INSTRUCTIONS_PER_ATOMIC)
        return "its calls update a shared total too often for threads to take turns; return each "
               "call's part instead";
    return NULL;
}

VerifyOutcome task_checks_outcome(const TaskChecks *checks, const VerifyGoal *goal, const char *gap)
{
    const TaskCheck *check = check_of(checks, goal);
    if (!has_hope(check))
        return (VerifyOutcome){VERIFY_REFUTED,
                               check->objection ? check->objection : goal->finding->reason};
    const char *hazard = gap ? NULL : find_hazard(&check->function);
    if (hazard)
        return (VerifyOutcome){VERIFY_REFUTED, hazard};
    gap = gap ? gap : find_gap(checks, check);
    return (VerifyOutcome){gap ? VERIFY_UNCHECKED : VERIFY_PASSED, gap};
}

/* An earlier run's word on a call stands where this one did not make it. */
static GArray *list_tasks(const TaskCheck *check, const Finding *before, VerifyStatus status)
{
    const GArray *groups = check->goal->layout->groups;
    GArray *tasks = g_array_new(false, false, sizeof(Task));
    for (guint i = 0; i < groups->len; i++) {
        const SpawnGroup *group = &g_array_index(groups, SpawnGroup, i);
        bool follows = false;
        for (int spawn = group->first; spawn < group->first + group->count; spawn++) {
            Task task = *task_at(check, spawn);
            const Task *known = finding_checked_task(before, &task);
            task.waits = status == VERIFY_REFUTED || check->function.tally.spawns[spawn].waits;
            task.overlaps =
                !task.waits && ((known && known->overlaps) ||
                                (status == VERIFY_PASSED && overlaps(check, group, spawn)));
            if (task.overlaps || task.waits || follows)
                g_array_append_val(tasks, task);
            follows = task.overlaps;
        }
    }
    return tasks;
}

static uint64_t call_count(const TaskHost *host)
{
    uint64_t count = 0;
    for (int i = 0; i < SIZE_CLASSES; i++)
        count += host->sizes[i].count;
    return count;
}

static void measure(const TaskChecks *checks, const TaskCheck *check, Finding *finding)
{
    const TaskTally *tally = &check->function.tally;
    const HostCheck *own = NULL;
    for (guint i = 0; i < checks->hosts->len; i++) {
        const HostCheck *host = checks->hosts->pdata[i];
        if (task_host_starts(host->traced->cfg, &check->function) &&
            (!own || call_count(host->host) > call_count(own->host)))
            own = host;
    }
    uint64_t largest;
    finding->cutoff = cutoff_choose(&check->function, own ? own->host : NULL,
                                    own ? own->traced->cfg : NULL, &largest);
    finding->self_parallelism =
        fmin((double)tally->work / (double)MAX(tally->work - tally->saved, 1),
             (double)tally->largest_call / (double)MAX(largest, 1));
    finding->instances = tally->calls;
    finding->trials = 0;
}

void task_checks_revise(const TaskChecks *checks, const VerifyGoal *goal, const char *gap,
                        Finding *finding)
{
    const TaskCheck *check = check_of(checks, goal);
    VerifyOutcome outcome = task_checks_outcome(checks, goal, gap);
    if (outcome.status == VERIFY_UNCHECKED && !check->objection)
        return;
    GArray *tasks = list_tasks(check, goal->finding, outcome.status);
    if (outcome.status != VERIFY_UNCHECKED) {
        finding_clear(finding);
        *finding = finding_unknown(outcome.reason);
    }
    g_clear_pointer(&finding->tasks, g_array_unref);
    finding->tasks = tasks;
    if (outcome.status != VERIFY_PASSED)
        return;
    measure(checks, check, finding);
    bool is_even = finding->self_parallelism >= LEAST_PARALLELISM;
    Obligation calls = {OBLIGATION_CALL, is_even ? OBLIGATION_DISCHARGED : OBLIGATION_OPEN,
                        .evidence = EVIDENCE_VERIFIED};
    Decision decision = decide(&calls, 1, true, 1);
    finding->verdict = decision.verdict;
    finding->evidence = decision.evidence;
    finding->reason = g_intern_static_string(
        is_even ? "in the whole run, none of these calls wrote what another used meanwhile"
                : "some of its calls are independent, but one does nearly all the work");
}
