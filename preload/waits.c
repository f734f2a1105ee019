/* Stands in for conditions, barriers and semaphores, and for the futex calls through which C++20
 * and Rust wait. */
#include "preload/locks.h"

#include "preload/jvm.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdarg.h>
#include <sys/syscall.h>

#define WAIT_SITE jvm_wait_site(CALL_SITE, __builtin_frame_address(0))

static Journal *announce(SyncKind kind, const void *object, uintptr_t site)
{
    Journal *journal = journal_enter();
    journal_write(journal, (SyncEvent){.kind = kind, .object = (uintptr_t)object, .site = site});
    return journal;
}

static int end_action(Journal *journal, int result)
{
    journal_leave_action(journal);
    return result;
}

static int blocking_flags(int error)
{
    return error == EAGAIN ? SYNC_NEVER_BLOCKED : 0;
}

/* The mutex stays among the thread's holds, which is right again by the time that it works. */
static int end_condition_wait(Journal *journal, int result)
{
    SyncKind kind = result == 0 || result == EAGAIN ? SYNC_WOKEN : SYNC_TIMED_OUT;
    journal_write_wake(journal, (SyncEvent){.kind = kind, .flags = blocking_flags(result)});
    return result;
}

EXPORTED int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
    Journal *journal = announce(SYNC_WAIT, condition, WAIT_SITE);
    return end_condition_wait(journal, libc()->pthread_cond_wait(condition, mutex));
}

EXPORTED int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                    const struct timespec *deadline)
{
    Journal *journal = announce(SYNC_WAIT, condition, WAIT_SITE);
    return end_condition_wait(journal, libc()->pthread_cond_timedwait(condition, mutex, deadline));
}

EXPORTED int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                    clockid_t clock, const struct timespec *deadline)
{
    Journal *journal = announce(SYNC_WAIT, condition, WAIT_SITE);
    int result = libc()->pthread_cond_clockwait(condition, mutex, clock, deadline);
    return end_condition_wait(journal, result);
}

EXPORTED int pthread_cond_signal(pthread_cond_t *condition)
{
    Journal *journal = announce(SYNC_SIGNAL, condition, CALL_SITE);
    return end_action(journal, libc()->pthread_cond_signal(condition));
}

EXPORTED int pthread_cond_broadcast(pthread_cond_t *condition)
{
    Journal *journal = announce(SYNC_BROADCAST, condition, CALL_SITE);
    return end_action(journal, libc()->pthread_cond_broadcast(condition));
}

EXPORTED int pthread_barrier_wait(pthread_barrier_t *barrier)
{
    Journal *journal = announce(SYNC_ARRIVE, barrier, CALL_SITE);
    int result = libc()->pthread_barrier_wait(barrier);
    journal_write_wake(journal, (SyncEvent){.kind = SYNC_DEPART, .object = (uintptr_t)barrier});
    return result;
}

/* A thread that raises the semaphore that it has just emptied is using it as a lock. The order in
 * which threads pass a lock is chance, and must not be reported as a chain of wake-ups. */
static THREAD_LOCAL const sem_t *last_emptied;
static THREAD_LOCAL const sem_t *used_as_lock;

static Journal *begin_semaphore_wait(const sem_t *semaphore, uintptr_t site)
{
    return semaphore == used_as_lock ? journal_enter() : announce(SYNC_WAIT, semaphore, site);
}

static int end_semaphore_wait(Journal *journal, sem_t *semaphore, uintptr_t site, int result)
{
    if (semaphore == used_as_lock)
        return lock_awaited(journal, lock_hold(semaphore, site, 0), result);
    int left = 0;
    if (result == 0)
        sem_getvalue(semaphore, &left);
    last_emptied = result == 0 && left == 0 ? semaphore : NULL;
    SyncKind kind = result == 0 ? SYNC_TAKEN : SYNC_TIMED_OUT;
    int flags = blocking_flags(result == 0 ? 0 : errno);
    journal_write_wake(journal, (SyncEvent){.kind = kind, .count = (uint32_t)left, .flags = flags});
    return result;
}

EXPORTED int sem_wait(sem_t *semaphore)
{
    Journal *journal = begin_semaphore_wait(semaphore, CALL_SITE);
    return end_semaphore_wait(journal, semaphore, CALL_SITE, libc()->sem_wait(semaphore));
}

EXPORTED int sem_trywait(sem_t *semaphore)
{
    Journal *journal = begin_semaphore_wait(semaphore, CALL_SITE);
    return end_semaphore_wait(journal, semaphore, CALL_SITE, libc()->sem_trywait(semaphore));
}

EXPORTED int sem_timedwait(sem_t *semaphore, const struct timespec *deadline)
{
    Journal *journal = begin_semaphore_wait(semaphore, CALL_SITE);
    int result = libc()->sem_timedwait(semaphore, deadline);
    return end_semaphore_wait(journal, semaphore, CALL_SITE, result);
}

EXPORTED int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *deadline)
{
    Journal *journal = begin_semaphore_wait(semaphore, CALL_SITE);
    int result = libc()->sem_clockwait(semaphore, clock, deadline);
    return end_semaphore_wait(journal, semaphore, CALL_SITE, result);
}

EXPORTED int sem_post(sem_t *semaphore)
{
    if (semaphore == last_emptied)
        used_as_lock = semaphore;
    last_emptied = NULL;
    Journal *journal = semaphore == used_as_lock ? lock_releasing(semaphore)
                                                 : announce(SYNC_GIVE, semaphore, CALL_SITE);
    return end_action(journal, libc()->sem_post(semaphore));
}

/* C++20's waits yield a few times before they sleep, and where cores are scarce they often get no
 * further. So a thread is taken to have waited for a futex that is woken while it yields, or while
 * it is on its way to sleep. */
static _Atomic SyncTicket last_futex_wake;
static atomic_int unreported_wakes;
enum { EXTRA_YIELD_LIMIT = 4 };

static void note_wake_since(Journal *journal, SyncTicket earlier_wake, uintptr_t site)
{
    SyncTicket wake = atomic_load(&last_futex_wake);
    if (wake != earlier_wake)
        journal_write(journal, (SyncEvent){.kind = SYNC_OVERTAKEN, .ticket = wake, .site = site});
}

EXPORTED int sched_yield(void)
{
    SyncTicket earlier_wake = atomic_load(&last_futex_wake);
    Journal *journal = journal_enter();
    int result = libc()->sched_yield();
    /* The waker may have changed the futex's word, and then lost its core before it reported. */
    for (int i = 0; journal && i < EXTRA_YIELD_LIMIT && atomic_load(&unreported_wakes) > 0; i++)
        libc()->sched_yield();
    note_wake_since(journal, earlier_wake, CALL_SITE);
    return end_action(journal, result);
}

enum { SYSCALL_ARGUMENTS = 6 };

static long pass_on(long number, const long *arguments)
{
    return libc()->syscall(number, arguments[0], arguments[1], arguments[2], arguments[3],
                           arguments[4], arguments[5]);
}

static long wait_on_futex(const long *arguments, uintptr_t site)
{
    SyncTicket earlier_wake = atomic_load(&last_futex_wake);
    Journal *journal = journal_enter();
    note_wake_since(journal, earlier_wake, site);
    journal_write(journal, (SyncEvent){.kind = SYNC_WAIT, .object = arguments[0], .site = site});
    long result = pass_on(SYS_futex, arguments);
    end_condition_wait(journal, result == 0 ? 0 : errno);
    return result;
}

static long wake_futex(const long *arguments, uintptr_t site)
{
    SyncKind kind = (int)arguments[2] == 1 ? SYNC_SIGNAL : SYNC_BROADCAST;
    atomic_fetch_add(&unreported_wakes, 1);
    Journal *journal = journal_enter();
    SyncTicket wake =
        journal_write(journal, (SyncEvent){.kind = kind, .object = arguments[0], .site = site});
    if (wake != 0 && kind == SYNC_BROADCAST)
        atomic_store(&last_futex_wake, wake);
    atomic_fetch_sub(&unreported_wakes, 1);
    long result = pass_on(SYS_futex, arguments);
    journal_leave_action(journal);
    return result;
}

/* Like libc's own, it passes on all six arguments, however many were given. */
EXPORTED long syscall(long number, ...)
{
    long arguments[SYSCALL_ARGUMENTS];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < SYSCALL_ARGUMENTS; i++)
        arguments[i] = va_arg(list, long);
    va_end(list);
    int command = number == SYS_futex ? (int)arguments[1] & FUTEX_CMD_MASK : -1;
    if (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET)
        return wait_on_futex(arguments, CALL_SITE);
    if (command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET)
        return wake_futex(arguments, CALL_SITE);
    return pass_on(number, arguments);
}
