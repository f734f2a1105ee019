/* Listens to LLVM's OpenMP runtime through OMPT, the tool interface of OpenMP 5.0. The few types
 * and numbers that it needs are fixed by that standard, so the build needs no header for them. */
#include "preload/locks.h"
#include "preload/openmp/openmp.h"

#include <dlfcn.h>
#include <stdlib.h>

enum {
    ON_PARALLEL_BEGIN = 3,
    ON_PARALLEL_END = 4,
    ON_TASK_CREATE = 5,
    ON_TASK_SCHEDULE = 6,
    ON_IMPLICIT_TASK = 7,
    ON_SYNC_REGION_WAIT = 16,
    ON_MUTEX_RELEASED = 17,
    ON_MUTEX_ACQUIRE = 26,
    ON_MUTEX_ACQUIRED = 27,
};
enum { SCOPE_BEGIN = 1 };
enum { TASK_INITIAL = 1 };
enum { TASK_COMPLETE = 1, TASK_CANCEL = 3, TASK_DETACH = 4 };
enum { REGION_TASKWAIT = 5, REGION_TASKGROUP = 6 };
enum { MUTEX_CRITICAL = 5 }; /* the kinds below it are locks, which are wrapped by name */

/* A team's word holds its fork. So does an implicit task's, as its creation. */
typedef union {
    uint64_t word;
    OpenmpTask task;
} ToolData;
_Static_assert(sizeof(ToolData) == sizeof(uint64_t), "the runtime keeps one word");

typedef void Callback(void);
typedef Callback *Lookup(const char *name);
typedef int SetCallback(int event, Callback *callback);

typedef struct {
    int (*initialize)(Lookup *lookup, int device, ToolData *data);
    void (*finalize)(ToolData *data);
    ToolData data;
} Tool;

/* Workers are not told where the barrier that ends their region is. */
static _Atomic uintptr_t last_fork_site;
static THREAD_LOCAL Journal *acquiring;

static uintptr_t site_of(const void *return_address)
{
    return return_address ? (uintptr_t)return_address - 1 : atomic_load(&last_fork_site);
}

static void on_parallel_begin(ToolData *task, const void *frame, ToolData *team, unsigned threads,
                              int flags, const void *return_address)
{
    (void)task, (void)frame, (void)threads, (void)flags;
    atomic_store(&last_fork_site, site_of(return_address));
    team->task.creation = openmp_fork(site_of(return_address));
}

static void on_parallel_end(ToolData *team, ToolData *task, int flags, const void *return_address)
{
    (void)team, (void)task, (void)flags, (void)return_address;
    journal_leave_wait(journal_inside(), openmp_wait_flags());
}

static void on_implicit_task(int endpoint, ToolData *team, ToolData *task, unsigned threads,
                             unsigned index, int flags)
{
    (void)threads, (void)index;
    if (endpoint != SCOPE_BEGIN) {
        if (!(flags & TASK_INITIAL))
            openmp_leave_team();
        return;
    }
    task->task = (OpenmpTask){.has_begun = true};
    if (!(flags & TASK_INITIAL)) {
        task->task.creation = team->task.creation;
        openmp_join_team(team->task.creation);
    }
}

static void on_sync_region_wait(int kind, int endpoint, ToolData *team, ToolData *task,
                                const void *return_address)
{
    (void)team;
    bool is_for_tasks = kind == REGION_TASKWAIT || kind == REGION_TASKGROUP;
    if (is_for_tasks && endpoint == SCOPE_BEGIN)
        journal_enter();
    else if (is_for_tasks)
        openmp_end_task_wait(journal_inside(), site_of(return_address));
    else if (endpoint == SCOPE_BEGIN)
        openmp_arrive(task->task.creation, site_of(return_address));
    else
        openmp_depart(journal_inside(), task->task.creation);
}

static void on_task_create(ToolData *parent, const void *frame, ToolData *task, int flags,
                           int has_dependences, const void *return_address)
{
    (void)parent, (void)frame, (void)flags;
    task->task = openmp_create_task(has_dependences, site_of(return_address));
}

static void on_task_schedule(ToolData *prior, int status, ToolData *next)
{
    if (!prior || !next)
        return;
    bool has_ended = status == TASK_COMPLETE || status == TASK_CANCEL || status == TASK_DETACH;
    if (has_ended && prior->task.has_begun)
        openmp_end_task(&prior->task);
    else
        prior->task.is_waiting = journal_inside() != NULL;

    if (!next->task.has_begun)
        openmp_begin_task(&next->task, site_of(NULL));
    else if (next->task.is_waiting)
        journal_enter();
    else
        journal_leave_glance(journal_inside());
}

static void on_mutex_acquire(int kind, unsigned hint, unsigned method, const void *lock,
                             const void *return_address)
{
    (void)hint, (void)method, (void)lock, (void)return_address;
    acquiring = kind >= MUTEX_CRITICAL ? journal_enter() : NULL;
}

static void on_mutex_acquired(int kind, const void *lock, const void *return_address)
{
    (void)kind;
    lock_awaited(acquiring, lock_hold(lock, site_of(return_address), openmp_wait_flags()), 0);
    acquiring = NULL;
}

static void on_mutex_released(int kind, const void *lock, const void *return_address)
{
    (void)kind, (void)return_address;
    journal_leave_glance(lock_releasing(lock));
}

static int initialize(Lookup *lookup, int device, ToolData *data)
{
    (void)device, (void)data;
    SetCallback *set = (SetCallback *)lookup("ompt_set_callback");
    set(ON_PARALLEL_BEGIN, (Callback *)on_parallel_begin);
    set(ON_PARALLEL_END, (Callback *)on_parallel_end);
    set(ON_IMPLICIT_TASK, (Callback *)on_implicit_task);
    set(ON_SYNC_REGION_WAIT, (Callback *)on_sync_region_wait);
    set(ON_TASK_CREATE, (Callback *)on_task_create);
    set(ON_TASK_SCHEDULE, (Callback *)on_task_schedule);
    set(ON_MUTEX_ACQUIRE, (Callback *)on_mutex_acquire);
    set(ON_MUTEX_ACQUIRED, (Callback *)on_mutex_acquired);
    set(ON_MUTEX_RELEASED, (Callback *)on_mutex_released);
    return 1;
}

static void finalize(ToolData *data)
{
    (void)data;
}

/* A runtime has one tool, and the user's own comes first. */
EXPORTED Tool *ompt_start_tool(unsigned version, const char *runtime)
{
    static Tool tool = {.initialize = initialize, .finalize = finalize};
    __typeof__(&ompt_start_tool) start_next = dlsym(RTLD_NEXT, "ompt_start_tool");
    Tool *next = start_next ? start_next(version, runtime) : NULL;
    (void)dlerror();
    return next || getenv("OMP_TOOL_LIBRARIES") || !journal_attach() ? next : &tool;
}
