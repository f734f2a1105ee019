/* Stands in for mutexes, spin locks and read-write locks. Trying a lock first saves a reading of
 * the clock wherever it is free. */
#include "preload/locks.h"

#include "preload/conditions.h"

#include <errno.h>

static void hold_if_locked(Journal *journal, SyncEvent hold, int result)
{
    if (result == 0 || result == EOWNERDEAD)
        journal_hold(journal, hold);
}

int lock_tried(Journal *journal, SyncEvent hold, int result)
{
    hold_if_locked(journal, hold, result);
    journal_leave_glance(journal);
    return result;
}

int lock_awaited(Journal *journal, SyncEvent hold, int result)
{
    hold_if_locked(journal, hold, result);
    /* Processor time spent waiting for the lock is not work, and delays no other thread. */
    journal_leave_wait(journal, SYNC_SPINS);
    return result;
}

Journal *lock_releasing(const volatile void *lock)
{
    Journal *journal = journal_enter();
    journal_release(journal, (uintptr_t)lock);
    return journal;
}

/* glibc keeps the type in the low bits of __kind; robust and priority mutexes set others. */
static bool is_ordinary(const pthread_mutex_t *mutex)
{
    return (mutex->__data.__kind & 0x70) == 0;
}

/* A sanitiser leaves a lock that was only tried out of its search for deadlocks. */
static bool may_try_first(void)
{
    return !libc()->is_watched;
}

EXPORTED int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    Journal *journal = journal_enter();
    SyncEvent hold = lock_hold(mutex, CALL_SITE, 0);
    if (journal && may_try_first() && is_ordinary(mutex) &&
        libc()->pthread_mutex_trylock(mutex) == 0) {
        condition_note_locked(journal, mutex, hold.site);
        return lock_tried(journal, hold, 0);
    }
    int result = libc()->pthread_mutex_lock(mutex);
    condition_note_locked(journal, mutex, hold.site);
    return lock_awaited(journal, hold, result);
}

EXPORTED int pthread_mutex_trylock(pthread_mutex_t *mutex)
{
    Journal *journal = journal_enter();
    int result = libc()->pthread_mutex_trylock(mutex);
    return lock_tried(journal, lock_hold(mutex, CALL_SITE, 0), result);
}

EXPORTED int pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *deadline)
{
    Journal *journal = journal_enter();
    int result = libc()->pthread_mutex_timedlock(mutex, deadline);
    return lock_awaited(journal, lock_hold(mutex, CALL_SITE, 0), result);
}

EXPORTED int pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock,
                                     const struct timespec *deadline)
{
    Journal *journal = journal_enter();
    int result = libc()->pthread_mutex_clocklock(mutex, clock, deadline);
    return lock_awaited(journal, lock_hold(mutex, CALL_SITE, 0), result);
}

EXPORTED int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    Journal *journal = lock_releasing(mutex);
    /* glibc raises the word above 1 for a waiter, whom it then takes a system call to wake. */
    bool has_waiters = __atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED) != 1;
    int result = libc()->pthread_mutex_unlock(mutex);
    if (has_waiters)
        journal_leave_action(journal);
    else
        journal_leave_glance(journal);
    return result;
}

EXPORTED int pthread_spin_lock(pthread_spinlock_t *lock)
{
    Journal *journal = journal_enter();
    SyncEvent hold = lock_hold(lock, CALL_SITE, SYNC_SPINS);
    if (may_try_first() && libc()->pthread_spin_trylock(lock) == 0)
        return lock_tried(journal, hold, 0);
    return lock_awaited(journal, hold, libc()->pthread_spin_lock(lock));
}

EXPORTED int pthread_spin_trylock(pthread_spinlock_t *lock)
{
    Journal *journal = journal_enter();
    int result = libc()->pthread_spin_trylock(lock);
    return lock_tried(journal, lock_hold(lock, CALL_SITE, SYNC_SPINS), result);
}

EXPORTED int pthread_spin_unlock(pthread_spinlock_t *lock)
{
    journal_leave_glance(lock_releasing(lock));
    return libc()->pthread_spin_unlock(lock);
}

EXPORTED int pthread_rwlock_rdlock(pthread_rwlock_t *lock)
{
    Journal *journal = journal_enter();
    int result = libc()->pthread_rwlock_rdlock(lock);
    return lock_awaited(journal, lock_hold(lock, CALL_SITE, SYNC_SHARED), result);
}

EXPORTED int pthread_rwlock_tryrdlock(pthread_rwlock_t *lock)
{
    Journal *journal = journal_enter();
    int result = libc()->pthread_rwlock_tryrdlock(lock);
    return lock_tried(journal, lock_hold(lock, CALL_SITE, SYNC_SHARED), result);
}

EXPORTED int pthread_rwlock_wrlock(pthread_rwlock_t *lock)
{
    Journal *journal = journal_enter();
    int result = libc()->pthread_rwlock_wrlock(lock);
    return lock_awaited(journal, lock_hold(lock, CALL_SITE, 0), result);
}

EXPORTED int pthread_rwlock_trywrlock(pthread_rwlock_t *lock)
{
    Journal *journal = journal_enter();
    int result = libc()->pthread_rwlock_trywrlock(lock);
    return lock_tried(journal, lock_hold(lock, CALL_SITE, 0), result);
}

EXPORTED int pthread_rwlock_unlock(pthread_rwlock_t *lock)
{
    Journal *journal = lock_releasing(lock);
    int result = libc()->pthread_rwlock_unlock(lock);
    journal_leave_action(journal);
    return result;
}
