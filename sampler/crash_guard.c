/* GLib ends a process that is out of memory or threads with a trap or an abort. The thread that
 * fails ends, which releases any thread of the program that it traces, and the main thread waits.
 */
#include "sampler/crash_guard.h"

#include "common/thread.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { HANDOVER_SIGNAL = SIGSYS, KIB = 1024 };

static _Atomic(Subject *) guarded;
static int exit_status;
static char message[256];

static void on_crash(int number, siginfo_t *signal, void *context G_GNUC_UNUSED)
{
    static volatile sig_atomic_t is_waiting;
    Subject *subject = guarded;
    if (signal->si_code <= 0 && signal->si_pid != getpid()) {
        if (subject)
            subject_signal(subject, number);
        return;
    }
    if (gettid() != getpid()) {
        tgkill(getpid(), getpid(), HANDOVER_SIGNAL);
        syscall(SYS_exit, 0);
    }
    if (is_waiting && number == HANDOVER_SIGNAL)
        return;
    is_waiting = true;
    (void)!write(STDERR_FILENO, message, strlen(message));
    if (subject)
        subject_await(subject);
    _exit(exit_status);
}

static void word_message(void)
{
    static const struct {
        int resource;
        char option;
    } limits[] = {{RLIMIT_DATA, 'd'}, {RLIMIT_AS, 'v'}};
    g_strlcpy(message,
              "kremperf: recording failed, for lack of memory or threads or by a bug of its own; "
              "check `ulimit -u` and the memory that is free\n",
              sizeof message);
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
        struct rlimit limit;
        if (getrlimit(limits[i].resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
            g_snprintf(message, sizeof message,
                       "kremperf: recording failed, most likely because `ulimit -%c` allows only "
                       "%ju KB; raise it, or limit the program alone by running it under prlimit\n",
                       limits[i].option, (uintmax_t)limit.rlim_cur / KIB);
    }
}

void crash_guard_set(Subject *subject, int status)
{
    static const int crashes[] = {SIGABRT, SIGTRAP, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGSYS};
    guarded = subject;
    if (!subject)
        return;
    exit_status = status;
    word_message();
    struct sigaction guard = {.sa_sigaction = on_crash,
                              .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    for (size_t i = 0; i < G_N_ELEMENTS(crashes); i++) {
        struct sigaction present; /* a sanitiser's handler says more than ours */
        if (sigaction(crashes[i], NULL, &present) != 0 || present.sa_handler != SIG_DFL)
            continue;
        sigaction(crashes[i], &guard, NULL);
        if (crashes[i] == SIGSEGV)
            thread_guard_main();
    }
}
