/* Stands in for libgomp's parallel regions and barriers. libgomp has no tool interface, and waits
 * by system calls of its own, so the calls that the compiler emits are all there is to see. */
#include "preload/openmp/openmp.h"
#include "preload/openmp/runtime.h"

typedef void Body(void *data);

typedef struct {
    void *reductions; /* libgomp looks for them in the first word of a body's data */
    Body *body;
    void *data;
    const Runtime *runtime;
    SyncTicket fork;
    bool was_inside;
} GompTeam;

static THREAD_LOCAL SyncTicket own_team;

static void run_member(void *context)
{
    const GompTeam *team = context;
    runtime_prefer(team->runtime);
    if (team->runtime->is_llvm) {
        team->body(team->data);
        return;
    }
    SyncTicket outer_team = own_team;
    own_team = team->fork;
    openmp_join_team(team->fork);
    team->body(team->data);
    openmp_arrive(team->fork, (uintptr_t)team->body);
    own_team = outer_team;
}

static GompTeam fork_team(Body *body, void *data, uintptr_t site)
{
    GompTeam team = {.body = body, .data = data, .runtime = runtime_of((uintptr_t)body)};
    team.was_inside = journal_inside() != NULL;
    if (!team.runtime->is_llvm)
        team.fork = openmp_fork(site);
    return team;
}

static void join_team(const GompTeam *team)
{
    if (!team->runtime->is_llvm && !team->was_inside)
        openmp_depart(journal_inside(), team->fork);
}

#define PARALLEL(name, parameters, ...)                                                \
    EXPORTED void name parameters                                                      \
    {                                                                                  \
        GompTeam team = fork_team(body, data, CALL_SITE);                              \
        RUNTIME_FUNCTION(team.runtime, name)(run_member, &team, threads, __VA_ARGS__); \
        join_team(&team);                                                              \
    }

#define PARALLEL_LOOP(schedule)                                                           \
    PARALLEL(GOMP_parallel_loop_##schedule,                                               \
             (Body * body, void *data, unsigned threads, long start, long end, long step, \
              long chunk, unsigned flags),                                                \
             start, end, step, chunk, flags)

#define PARALLEL_RUNTIME_LOOP(schedule)                                                   \
    PARALLEL(GOMP_parallel_loop_##schedule,                                               \
             (Body * body, void *data, unsigned threads, long start, long end, long step, \
              unsigned flags),                                                            \
             start, end, step, flags)

PARALLEL(GOMP_parallel, (Body * body, void *data, unsigned threads, unsigned flags), flags)
PARALLEL(GOMP_parallel_sections,
         (Body * body, void *data, unsigned threads, unsigned count, unsigned flags), count, flags)
PARALLEL_LOOP(static)
PARALLEL_LOOP(dynamic)
PARALLEL_LOOP(guided)
PARALLEL_LOOP(nonmonotonic_dynamic)
PARALLEL_LOOP(nonmonotonic_guided)
PARALLEL_RUNTIME_LOOP(runtime)
PARALLEL_RUNTIME_LOOP(nonmonotonic_runtime)
PARALLEL_RUNTIME_LOOP(maybe_nonmonotonic_runtime)

EXPORTED unsigned GOMP_parallel_reductions(Body *body, void *data, unsigned threads, unsigned flags)
{
    GompTeam team = fork_team(body, data, CALL_SITE);
    team.reductions = *(void **)data;
    unsigned size =
        RUNTIME_FUNCTION(team.runtime, GOMP_parallel_reductions)(run_member, &team, threads, flags);
    join_team(&team);
    return size;
}

static Journal *arrive(const Runtime *runtime, uintptr_t site)
{
    return runtime->is_llvm || own_team == 0 ? NULL : openmp_arrive(own_team, site);
}

static void depart(Journal *journal)
{
    if (journal)
        openmp_depart(journal, own_team);
}

#define BARRIER(name)                                                   \
    EXPORTED void name(void)                                            \
    {                                                                   \
        const Runtime *runtime = runtime_of(CALL_SITE);                 \
        Journal *journal = arrive(runtime, CALL_SITE);                  \
        RUNTIME_FUNCTION(runtime, name)();                              \
        depart(journal);                                                \
    }                                                                   \
    EXPORTED bool name##_cancel(void)                                   \
    {                                                                   \
        const Runtime *runtime = runtime_of(CALL_SITE);                 \
        Journal *journal = arrive(runtime, CALL_SITE);                  \
        bool is_cancelled = RUNTIME_FUNCTION(runtime, name##_cancel)(); \
        depart(journal);                                                \
        return is_cancelled;                                            \
    }

BARRIER(GOMP_barrier)
BARRIER(GOMP_loop_end)
BARRIER(GOMP_sections_end)

/* All but one thread wait here until that one ends the block. The compiler puts a barrier right
 * after, which serves as the edge. */
EXPORTED void *GOMP_single_copy_start(void)
{
    const Runtime *runtime = runtime_of(CALL_SITE);
    Journal *journal = runtime->is_llvm ? NULL : journal_enter();
    void *data = RUNTIME_FUNCTION(runtime, GOMP_single_copy_start)();
    journal_leave_wait(journal, openmp_wait_flags());
    return data;
}

EXPORTED void GOMP_single_copy_end(void *data)
{
    const Runtime *runtime = runtime_of(CALL_SITE);
    Journal *journal = runtime->is_llvm ? NULL : journal_enter();
    RUNTIME_FUNCTION(runtime, GOMP_single_copy_end)(data);
    journal_leave_wait(journal, openmp_wait_flags());
}
