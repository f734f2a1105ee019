/* The C library's own versions of the functions that this library stands in for.
 *
 * This library runs inside the profiled program. It uses nothing but libc, takes no lock,
 * allocates nothing, keeps no descriptor open, and leaves errno and every result as they were. */
#pragma once

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
/* An address inside the call that reached the current function. */
#define CALL_SITE ((uintptr_t)__builtin_return_address(0) - 1)

#define LIBC_FUNCTIONS(FUNCTION)       \
    FUNCTION(pthread_create)           \
    FUNCTION(pthread_join)             \
    FUNCTION(pthread_tryjoin_np)       \
    FUNCTION(pthread_timedjoin_np)     \
    FUNCTION(pthread_mutex_lock)       \
    FUNCTION(pthread_mutex_trylock)    \
    FUNCTION(pthread_mutex_timedlock)  \
    FUNCTION(pthread_mutex_clocklock)  \
    FUNCTION(pthread_mutex_unlock)     \
    FUNCTION(pthread_spin_lock)        \
    FUNCTION(pthread_spin_trylock)     \
    FUNCTION(pthread_spin_unlock)      \
    FUNCTION(pthread_rwlock_rdlock)    \
    FUNCTION(pthread_rwlock_wrlock)    \
    FUNCTION(pthread_rwlock_tryrdlock) \
    FUNCTION(pthread_rwlock_trywrlock) \
    FUNCTION(pthread_rwlock_unlock)    \
    FUNCTION(pthread_cond_clockwait)   \
    FUNCTION(pthread_barrier_wait)     \
    FUNCTION(sem_wait)                 \
    FUNCTION(sem_trywait)              \
    FUNCTION(sem_timedwait)            \
    FUNCTION(sem_clockwait)            \
    FUNCTION(sem_post)                 \
    FUNCTION(dl_iterate_phdr)          \
    FUNCTION(dlclose)                  \
    FUNCTION(mlockall)                 \
    FUNCTION(prctl)                    \
    FUNCTION(sched_yield)              \
    FUNCTION(syscall)

/* For these, a plain look-up may find the version from before glibc 2.3.2. */
#define LIBC_VERSIONED_FUNCTIONS(FUNCTION) \
    FUNCTION(pthread_cond_wait)            \
    FUNCTION(pthread_cond_timedwait)       \
    FUNCTION(pthread_cond_signal)          \
    FUNCTION(pthread_cond_broadcast)

typedef struct {
#define DECLARE(name) __typeof__(name) *(name);
    LIBC_FUNCTIONS(DECLARE)
    LIBC_VERSIONED_FUNCTIONS(DECLARE)
#undef DECLARE
    bool is_watched; /* by a sanitiser or the like, which stands between us and libc */
} Libc;

/* Works from the first instruction of the program, before any constructor has run. */
const Libc *libc(void);
/* The start of the loaded object that holds a function; NULL for none. */
void *libc_object_of(const void *function);
/* A musl program loads this library too. It must run, and is not recorded. */
bool libc_is_gnu(void);
