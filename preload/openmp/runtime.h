/* Finds the OpenMP runtime that a caller would have reached without this library. A process may
 * hold several, each loaded privately, as Python's extension modules do. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define RUNTIME_FUNCTIONS(FUNCTION)                         \
    FUNCTION(GOMP_parallel)                                 \
    FUNCTION(GOMP_parallel_reductions)                      \
    FUNCTION(GOMP_parallel_sections)                        \
    FUNCTION(GOMP_parallel_loop_static)                     \
    FUNCTION(GOMP_parallel_loop_dynamic)                    \
    FUNCTION(GOMP_parallel_loop_guided)                     \
    FUNCTION(GOMP_parallel_loop_nonmonotonic_dynamic)       \
    FUNCTION(GOMP_parallel_loop_nonmonotonic_guided)        \
    FUNCTION(GOMP_parallel_loop_runtime)                    \
    FUNCTION(GOMP_parallel_loop_nonmonotonic_runtime)       \
    FUNCTION(GOMP_parallel_loop_maybe_nonmonotonic_runtime) \
    FUNCTION(GOMP_barrier)                                  \
    FUNCTION(GOMP_barrier_cancel)                           \
    FUNCTION(GOMP_loop_end)                                 \
    FUNCTION(GOMP_loop_end_cancel)                          \
    FUNCTION(GOMP_sections_start)                           \
    FUNCTION(GOMP_sections_next)                            \
    FUNCTION(GOMP_sections_end)                             \
    FUNCTION(GOMP_sections_end_cancel)                      \
    FUNCTION(GOMP_single_copy_start)                        \
    FUNCTION(GOMP_single_copy_end)                          \
    FUNCTION(GOMP_critical_start)                           \
    FUNCTION(GOMP_critical_end)                             \
    FUNCTION(GOMP_critical_name_start)                      \
    FUNCTION(GOMP_critical_name_end)                        \
    FUNCTION(GOMP_atomic_start)                             \
    FUNCTION(GOMP_atomic_end)                               \
    FUNCTION(GOMP_ordered_start)                            \
    FUNCTION(GOMP_ordered_end)                              \
    FUNCTION(GOMP_task)                                     \
    FUNCTION(GOMP_taskloop)                                 \
    FUNCTION(GOMP_taskloop_ull)                             \
    FUNCTION(GOMP_taskwait)                                 \
    FUNCTION(GOMP_taskgroup_end)                            \
    FUNCTION(GOMP_loop_dynamic_next)                        \
    FUNCTION(GOMP_loop_guided_next)                         \
    FUNCTION(GOMP_loop_nonmonotonic_dynamic_next)           \
    FUNCTION(GOMP_loop_nonmonotonic_guided_next)            \
    FUNCTION(GOMP_loop_ull_dynamic_next)                    \
    FUNCTION(GOMP_loop_ull_guided_next)                     \
    FUNCTION(GOMP_loop_ull_nonmonotonic_dynamic_next)       \
    FUNCTION(GOMP_loop_ull_nonmonotonic_guided_next)        \
    FUNCTION(__kmpc_dispatch_next_4)                        \
    FUNCTION(__kmpc_dispatch_next_4u)                       \
    FUNCTION(__kmpc_dispatch_next_8)                        \
    FUNCTION(__kmpc_dispatch_next_8u)                       \
    FUNCTION(omp_set_lock)                                  \
    FUNCTION(omp_test_lock)                                 \
    FUNCTION(omp_unset_lock)                                \
    FUNCTION(omp_set_nest_lock)                             \
    FUNCTION(omp_test_nest_lock)                            \
    FUNCTION(omp_unset_nest_lock)                           \
    FUNCTION(omp_set_lock_)                                 \
    FUNCTION(omp_test_lock_)                                \
    FUNCTION(omp_unset_lock_)

typedef struct {
#define DECLARE(name) void *real_##name;
    RUNTIME_FUNCTIONS(DECLARE)
#undef DECLARE
    /* LLVM's runtime also has the GOMP functions, but reports what they do to its tool. */
    bool is_llvm;
} Runtime;

/* By any address in the calling code. */
const Runtime *runtime_of(uintptr_t address);
/* For calls whose return address tells nothing: those that end a team's body by a jump. */
void runtime_prefer(const Runtime *runtime);

/* The function that the wrapper `name` stands in for, with the wrapper's type. */
#define RUNTIME_FUNCTION(runtime, name) ((__typeof__(&(name)))(runtime)->real_##name)
