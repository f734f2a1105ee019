/* Stands in for OpenMP's locks, critical sections and requests for loop chunks. */
#include "preload/locks.h"
#include "preload/openmp/openmp.h"
#include "preload/openmp/runtime.h"

/* LLVM's runtime reports these through OMPT too, but the thread is then marked as inside a call, so
 * they are not logged twice. */
#define LOCK(set, unset, parameters, arguments, object)                              \
    EXPORTED void set parameters                                                     \
    {                                                                                \
        const Runtime *runtime = runtime_of(CALL_SITE);                              \
        Journal *journal = journal_enter();                                          \
        RUNTIME_FUNCTION(runtime, set) arguments;                                    \
        lock_awaited(journal, lock_hold(object, CALL_SITE, openmp_wait_flags()), 0); \
    }                                                                                \
    EXPORTED void unset parameters                                                   \
    {                                                                                \
        const Runtime *runtime = runtime_of(CALL_SITE);                              \
        Journal *journal = lock_releasing(object);                                   \
        RUNTIME_FUNCTION(runtime, unset) arguments;                                  \
        journal_leave_action(journal);                                               \
    }

#define TEST_LOCK(name)                                                                       \
    EXPORTED int name(void *lock)                                                             \
    {                                                                                         \
        const Runtime *runtime = runtime_of(CALL_SITE);                                       \
        Journal *journal = journal_enter();                                                   \
        int depth = RUNTIME_FUNCTION(runtime, name)(lock);                                    \
        lock_tried(journal, lock_hold(lock, CALL_SITE, openmp_wait_flags()), depth ? 0 : -1); \
        return depth;                                                                         \
    }

/* Their addresses name the locks that the runtime keeps to itself. */
static const char critical_section, atomic_section, ordered_section;

LOCK(GOMP_critical_start, GOMP_critical_end, (void), (), &critical_section)
LOCK(GOMP_atomic_start, GOMP_atomic_end, (void), (), &atomic_section)
LOCK(GOMP_ordered_start, GOMP_ordered_end, (void), (), &ordered_section)
LOCK(GOMP_critical_name_start, GOMP_critical_name_end, (void *lock), (lock), lock)
LOCK(omp_set_lock, omp_unset_lock, (void *lock), (lock), lock)
LOCK(omp_set_lock_, omp_unset_lock_, (void *lock), (lock), lock)
LOCK(omp_set_nest_lock, omp_unset_nest_lock, (void *lock), (lock), lock)
TEST_LOCK(omp_test_lock)
TEST_LOCK(omp_test_lock_)
TEST_LOCK(omp_test_nest_lock)

#define NEXT_CHUNK(Result, name, parameters, arguments)               \
    EXPORTED Result name parameters                                   \
    {                                                                 \
        const Runtime *runtime = runtime_of(CALL_SITE);               \
        Journal *journal = openmp_end_chunk();                        \
        Result has_chunk = RUNTIME_FUNCTION(runtime, name) arguments; \
        openmp_begin_chunk(journal, has_chunk, CALL_SITE);            \
        return has_chunk;                                             \
    }

#define GOMP_NEXT_CHUNK(schedule)                                                         \
    NEXT_CHUNK(bool, GOMP_loop_##schedule##_next, (void *start, void *end), (start, end)) \
    NEXT_CHUNK(bool, GOMP_loop_ull_##schedule##_next, (void *start, void *end), (start, end))

#define LLVM_NEXT_CHUNK(type)                                                             \
    NEXT_CHUNK(int, __kmpc_dispatch_next_##type,                                          \
               (void *where, int thread, void *last, void *start, void *end, void *step), \
               (where, thread, last, start, end, step))

GOMP_NEXT_CHUNK(dynamic)
GOMP_NEXT_CHUNK(guided)
GOMP_NEXT_CHUNK(nonmonotonic_dynamic)
GOMP_NEXT_CHUNK(nonmonotonic_guided)
LLVM_NEXT_CHUNK(4)
LLVM_NEXT_CHUNK(4u)
LLVM_NEXT_CHUNK(8)
LLVM_NEXT_CHUNK(8u)

NEXT_CHUNK(unsigned, GOMP_sections_start, (unsigned count), (count))

/* Sections differ in length, so each is reported by itself. */
EXPORTED unsigned GOMP_sections_next(void)
{
    const Runtime *runtime = runtime_of(CALL_SITE);
    Journal *journal = openmp_end_chunk();
    journal_write(journal, (SyncEvent){.kind = SYNC_WORK, .site = CALL_SITE});
    unsigned section = RUNTIME_FUNCTION(runtime, GOMP_sections_next)();
    openmp_begin_chunk(journal, section != 0, CALL_SITE);
    return section;
}
