/* Stands in for the futex calls through which C++20 and Rust wait, and watches for sandboxes and
 * for the locking of memory. */
#include "preload/channel.h"
#include "preload/journal.h"

#include <errno.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <sys/syscall.h>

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
    journal_leave_action(journal);
    return result;
}

enum { SYSCALL_ARGUMENTS = 6, PRCTL_ARGUMENTS = 5 };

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
    bool had_changed = result != 0 && errno == EAGAIN;
    journal_write_wake(journal,
                       (SyncEvent){.kind = result == 0 || had_changed ? SYNC_WOKEN : SYNC_TIMED_OUT,
                                   .flags = had_changed ? SYNC_NEVER_BLOCKED : 0});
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

/* A sandbox may kill the program for the system calls with which we read its clocks. Calls with
 * no filter only ask what the kernel supports. */
static bool enters_sandbox(long number, const long *arguments)
{
    if (number == SYS_prctl)
        return (int)arguments[0] == PR_SET_SECCOMP &&
               ((int)arguments[1] == SECCOMP_MODE_STRICT || arguments[2]);
    if (number == SYS_seccomp && (int)arguments[0] == SECCOMP_SET_MODE_STRICT)
        return (int)arguments[1] == 0;
    return number == SYS_seccomp && (int)arguments[0] == SECCOMP_SET_MODE_FILTER && arguments[2];
}

EXPORTED int prctl(int option, ...)
{
    long arguments[PRCTL_ARGUMENTS] = {option};
    va_list list;
    va_start(list, option);
    for (int i = 1; i < PRCTL_ARGUMENTS; i++)
        arguments[i] = va_arg(list, long);
    va_end(list);
    if (enters_sandbox(SYS_prctl, arguments))
        journal_detach();
    return libc()->prctl(option, arguments[1], arguments[2], arguments[3], arguments[4]);
}

EXPORTED int mlockall(int flags)
{
    return journal_attach() ? channel_lock_all_else(flags) : libc()->mlockall(flags);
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
    if (enters_sandbox(number, arguments))
        journal_detach();
    if (number == SYS_mlockall && journal_attach())
        return channel_lock_all_else((int)arguments[0]);
    int command = number == SYS_futex ? (int)arguments[1] & FUTEX_CMD_MASK : -1;
    if (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET)
        return wait_on_futex(arguments, CALL_SITE);
    if (command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET)
        return wake_futex(arguments, CALL_SITE);
    return pass_on(number, arguments);
}
