/* Stands in for conditions, barriers and semaphores. */
#include "preload/locks.h"

#include "preload/conditions.h"
#include "preload/jvm.h"

#include <errno.h>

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

enum { BROADCAST_SLOTS = 256 };

/* The last broadcast on each condition. Conditions may share a slot, which the recorder sees. */
static _Atomic SyncTicket broadcasts[BROADCAST_SLOTS];

static THREAD_LOCAL struct {
    const pthread_cond_t *condition;
    const pthread_mutex_t *mutex;
    SyncTicket seen;
} last_wait;

static _Atomic SyncTicket *last_broadcast(const pthread_cond_t *condition)
{
    return &broadcasts[(uintptr_t)condition / sizeof *condition % BROADCAST_SLOTS];
}

void condition_note_locked(Journal *journal, const pthread_mutex_t *mutex, uintptr_t site)
{
    if (!journal || mutex != last_wait.mutex)
        return;
    SyncTicket broadcast = atomic_load(last_broadcast(last_wait.condition));
    if (broadcast != last_wait.seen)
        journal_write(journal, (SyncEvent){.kind = SYNC_MISSED,
                                           .object = (uintptr_t)last_wait.condition,
                                           .ticket = broadcast,
                                           .site = site});
    last_wait.seen = broadcast;
}

static Journal *begin_condition_wait(const pthread_cond_t *condition, const pthread_mutex_t *mutex,
                                     uintptr_t site)
{
    last_wait.condition = condition;
    last_wait.mutex = mutex;
    return announce(SYNC_WAIT, condition, site);
}

/* The mutex stays among the thread's holds, which is right again by the time that it works. */
static int end_condition_wait(Journal *journal, int result)
{
    last_wait.seen = atomic_load(last_broadcast(last_wait.condition));
    journal_write_wake(journal, (SyncEvent){.kind = result == 0 ? SYNC_WOKEN : SYNC_TIMED_OUT});
    return result;
}

EXPORTED int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
    Journal *journal = begin_condition_wait(condition, mutex, WAIT_SITE);
    return end_condition_wait(journal, libc()->pthread_cond_wait(condition, mutex));
}

EXPORTED int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                    const struct timespec *deadline)
{
    Journal *journal = begin_condition_wait(condition, mutex, WAIT_SITE);
    return end_condition_wait(journal, libc()->pthread_cond_timedwait(condition, mutex, deadline));
}

EXPORTED int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                    clockid_t clock, const struct timespec *deadline)
{
    Journal *journal = begin_condition_wait(condition, mutex, WAIT_SITE);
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
    Journal *journal = journal_enter();
    SyncEvent event = {.kind = SYNC_BROADCAST, .object = (uintptr_t)condition, .site = CALL_SITE};
    if (journal)
        atomic_store(last_broadcast(condition), journal_write(journal, event));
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
    int flags = result != 0 && errno == EAGAIN ? SYNC_NEVER_BLOCKED : 0;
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
