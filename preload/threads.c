/* Stands in for the creation and joining of threads. */
#include "preload/journal.h"
#include "preload/jvm.h"

#include <errno.h>
#include <stddef.h>

enum { LAUNCH_LIMIT = 1024 };

/* Carries a start routine to its thread. A pool serves, since free() in a new thread would give
 * it a malloc arena that the program never asked for. */
typedef struct {
    atomic_bool is_taken;
    bool is_runtime_thread; /* made by an OpenMP runtime, and so idle until it joins a team */
    SyncTicket creation;
    void *(*routine)(void *);
    void *argument;
} Launch;

static Launch launches[LAUNCH_LIMIT];

static Launch *take_launch(void)
{
    for (size_t i = 0; i < LAUNCH_LIMIT; i++)
        if (!atomic_exchange(&launches[i].is_taken, true))
            return &launches[i];
    return NULL;
}

static void *run_thread(void *context)
{
    Launch *launch = context;
    void *(*routine)(void *) = launch->routine;
    void *argument = launch->argument;
    Journal *journal = journal_start_thread(
        (SyncEvent){.kind = SYNC_START, .ticket = launch->creation, .site = (uintptr_t)routine});
    if (launch->is_runtime_thread)
        journal_write(journal, (SyncEvent){.kind = SYNC_IDLE});
    else
        journal_leave_glance(journal);
    atomic_store(&launch->is_taken, false);
    return routine(argument);
}

EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                            void *(*routine)(void *), void *argument)
{
    Launch *launch = journal_attach() ? take_launch() : NULL;
    if (!launch)
        return libc()->pthread_create(thread, attributes, routine, argument);

    Journal *journal = journal_enter();
    jvm_look_at((uintptr_t)routine);
    launch->is_runtime_thread = !journal;
    launch->creation =
        journal_write(journal_inside(), (SyncEvent){.kind = SYNC_MARK, .site = CALL_SITE});
    launch->routine = routine;
    launch->argument = argument;
    int result = libc()->pthread_create(thread, attributes, run_thread, launch);
    if (result != 0)
        atomic_store(&launch->is_taken, false);
    journal_leave_action(journal);
    return result;
}

static Journal *begin_join(pthread_t thread, uintptr_t site)
{
    Journal *journal = journal_enter();
    journal_write(journal, (SyncEvent){.kind = SYNC_WAIT, .object = thread, .site = site});
    return journal;
}

static int end_join(Journal *journal, int result)
{
    journal_write_wake(journal, (SyncEvent){.kind = result == 0 ? SYNC_JOINED : SYNC_TIMED_OUT,
                                            .flags = result == EBUSY ? SYNC_NEVER_BLOCKED : 0});
    return result;
}

EXPORTED int pthread_join(pthread_t thread, void **value)
{
    Journal *journal = begin_join(thread, CALL_SITE);
    return end_join(journal, libc()->pthread_join(thread, value));
}

EXPORTED int pthread_tryjoin_np(pthread_t thread, void **value)
{
    Journal *journal = begin_join(thread, CALL_SITE);
    return end_join(journal, libc()->pthread_tryjoin_np(thread, value));
}

EXPORTED int pthread_timedjoin_np(pthread_t thread, void **value, const struct timespec *deadline)
{
    Journal *journal = begin_join(thread, CALL_SITE);
    return end_join(journal, libc()->pthread_timedjoin_np(thread, value, deadline));
}
