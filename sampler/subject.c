/* Starts or joins the recorded process, and stays out of its way: it keeps our streams, process
 * group, signal mask and dispositions, so it behaves under a shell as it would without us. */
#include "sampler/subject.h"

#include "sampler/perf/perf_event.h"
#include "sampler/process_scan.h"
#include "sampler/sentinel.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STATUS_SIGNALLED = 128,
    /* A service manager or a batch system signals a job's processes one after the other. */
    STRAGGLING_MS = 5,
};

struct Subject {
    pid_t pid;
    const char *program; /* NULL for a process that we did not start */
    int gate;            /* a byte lets the child exec; it answers with an errno if that fails */
    int signals;
    int pidfd;
    GroupSentinel sentinel;
    int last_signal; /* of those that were meant for the program */
    bool has_ended, was_interrupted, was_killed;
    int status;
    UsageEvent usage; /* a child's when it ended; another's when we attached */
};

/* Never SIG_IGN, which would lose the child's status. While another thread traces a process, each
 * of its thousands of stops would wake us, but for SA_NOCLDSTOP. */
static void expect_child_signals(int flags)
{
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL, .sa_flags = flags}, NULL);
}

/* While a child runs, Ctrl-Z stops us only after it, or the shell would take the terminal back
 * from a program that still reads it. */
static void mask_suspension(int how)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTSTP);
    pthread_sigmask(how, &set, NULL);
}

static Subject *subject_new(sigset_t *original_mask)
{
    /* The terminal must be able to stop us, and a fault that is blocked would skip its handler. So
     * would an abort, from glibc 2.41. */
    static const int untouched[] = {SIGTTIN, SIGTTOU, SIGCONT, SIGTRAP, SIGSEGV,
                                    SIGBUS,  SIGILL,  SIGFPE,  SIGSYS,  SIGABRT};
    sigset_t mask;
    sigfillset(&mask);
    for (size_t i = 0; i < G_N_ELEMENTS(untouched); i++)
        sigdelset(&mask, untouched[i]);
    Subject *subject = g_new(Subject, 1);
    *subject = (Subject){
        .gate = -1, .signals = signalfd(-1, &mask, SFD_CLOEXEC | SFD_NONBLOCK), .pidfd = -1};
    pthread_sigmask(SIG_BLOCK, &mask, original_mask);
    return subject;
}

G_GNUC_NORETURN static void run_child(int gate, char **argv, char **environment,
                                      const sigset_t *mask)
{
    char go;
    if (read(gate, &go, 1) != 1)
        _exit(EXIT_FAILURE);
    pthread_sigmask(SIG_SETMASK, mask, NULL);
    execvpe(argv[0], argv, environment ? environment : environ);
    int failure = errno;
    send(gate, &failure, sizeof failure, MSG_NOSIGNAL);
    _exit(failure == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_EXECUTE);
}

Subject *subject_fork(char **argv, char **environment, GError **error)
{
    sigset_t original_mask;
    Subject *subject = subject_new(&original_mask);
    int gate[2] = {-1, -1};
    bool has_gate = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) == 0;
    subject->pid = has_gate && subject->signals >= 0 ? fork() : -1;
    if (subject->pid == 0) {
        close(gate[0]);
        run_child(gate[1], argv, environment, &original_mask);
    }
    bool has_started = subject->pid > 0 && sentinel_start(&subject->sentinel);
    if (!has_started)
        g_set_error(error, SAMPLER_ERROR, SAMPLER_ERROR_LIMIT, "cannot start a process: %s",
                    g_strerror(errno));
    if (has_gate)
        close(gate[1]);
    subject->gate = gate[0];
    subject->program = argv[0];
    expect_child_signals(SA_NOCLDSTOP);
    if (!has_started)
        g_clear_pointer(&subject, subject_free);
    return subject;
}

Subject *subject_attach(pid_t pid, GError **error)
{
    Subject *subject = subject_new(NULL);
    mask_suspension(SIG_UNBLOCK);
    expect_child_signals(SA_NOCLDSTOP);
    subject->pid = pid;
    subject->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (subject->pidfd < 0) {
        if (errno == EINVAL || errno == ENOENT)
            g_set_error(error, SAMPLER_ERROR, SAMPLER_ERROR_NO_PROCESS,
                        "%d is a thread; give its process, the Tgid in /proc/%d/status", pid, pid);
        else
            perf_event_set_error(error, errno, pid);
        subject_free(subject);
        return NULL;
    }
    process_usage(pid, &subject->usage);
    return subject;
}

void subject_free(Subject *subject)
{
    if (!subject)
        return;
    sentinel_stop(&subject->sentinel);
    const int descriptors[] = {subject->gate, subject->signals, subject->pidfd};
    for (size_t i = 0; i < G_N_ELEMENTS(descriptors); i++) {
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    }
    if (subject->gate >= 0 && subject->pid > 0)
        waitpid(subject->pid, NULL, 0);
    g_free(subject);
}

pid_t subject_pid(const Subject *subject)
{
    return subject->pid;
}

/* Two common slips read as a missing file, although the user can see it. */
static const char *explain_failure(const char *program, int failure)
{
    g_autofree char *found = g_find_program_in_path(program);
    if (failure == ENOENT && found)
        return "its interpreter is missing; check its #! line, which must not end in a carriage "
               "return, or its dynamic loader";
    if (failure == ENOENT && !strchr(program, '/') && access(program, X_OK) == 0)
        return "it is not on the PATH; write ./ before its name";
    return g_strerror(failure);
}

bool subject_release(Subject *subject, GError **error)
{
    if (!subject->program)
        return true;
    int failure = 0;
    bool has_failed = send(subject->gate, "", 1, MSG_NOSIGNAL) == 1 &&
                      read(subject->gate, &failure, sizeof failure) == sizeof failure;
    close(subject->gate);
    subject->gate = -1;
    if (has_failed) {
        subject_await(subject);
        g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(failure), "cannot run %s: %s",
                    subject->program, explain_failure(subject->program, failure));
    }
    return !has_failed;
}

void subject_watch(const Subject *subject, struct pollfd *watched)
{
    watched[0] = (struct pollfd){.fd = subject->signals, .events = POLLIN};
    watched[1] = (struct pollfd){.fd = subject->pidfd, .events = POLLIN};
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec * 1e-6;
}

/* The shell waits for us, so a program that suspends itself must suspend us too. */
void subject_suspend(Subject *subject, int number)
{
    raise(number);
    mask_suspension(SIG_UNBLOCK);
    mask_suspension(SIG_BLOCK);
    kill(subject->pid, SIGCONT);
}

/* Peeks first, since a wait would also take the stops that another of our threads traces. */
static void reap(Subject *subject)
{
    siginfo_t change = {0};
    if (subject->has_ended ||
        waitid(P_PID, (id_t)subject->pid, &change, WEXITED | WSTOPPED | WNOHANG | WNOWAIT) != 0 ||
        change.si_pid == 0 || change.si_code == CLD_TRAPPED)
        return;
    if (change.si_code != CLD_STOPPED) {
        struct rusage usage = {0};
        wait4(subject->pid, NULL, 0, &usage);
        subject->has_ended = true;
        mask_suspension(SIG_UNBLOCK);
        subject->was_killed = change.si_code != CLD_EXITED;
        subject->status = change.si_status + (change.si_code == CLD_EXITED ? 0 : STATUS_SIGNALLED);
        subject->was_interrupted |= subject->status == STATUS_SIGNALLED + subject->last_signal &&
                                    change.si_code != CLD_EXITED;
        subject->usage = (UsageEvent){seconds_of(usage.ru_utime), seconds_of(usage.ru_stime)};
    } else if (change.si_status != SIGSTOP) {
        subject_suspend(subject, change.si_status);
    }
}

/* Such as a write to a closed pipe, or our own limit on processor time. */
static bool is_ours(const struct signalfd_siginfo *signal)
{
    return signal->ssi_signo == SIGCHLD || (pid_t)signal->ssi_pid == getpid() ||
           (signal->ssi_signo == SIGXCPU && signal->ssi_code == SI_KERNEL);
}

static bool asks_to_end(const Subject *subject, int number)
{
    if (subject->program)
        return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
    return number != SIGUSR1 && number != SIGUSR2 && number != SIGWINCH && number != SIGURG &&
           number != SIGTSTP;
}

static bool child_has_it(Subject *subject, int number, pid_t sender, int wait_ms)
{
    if (!sentinel_saw(&subject->sentinel, number, sender, wait_ms) ||
        getpgid(subject->pid) != getpgrp())
        return false;
    /* One that came meanwhile has merged with the first in the sentinel, but not in us. */
    while (number < SIGRTMIN && (sender = sentinel_take_signal(number, 0)) >= 0)
        sentinel_saw(&subject->sentinel, number, sender, 0);
    return true;
}

void subject_signal(Subject *subject, int number)
{
    subject->was_interrupted |= asks_to_end(subject, number);
    if (subject->program && !subject->has_ended)
        kill(subject->pid, number);
}

static void take_signal(Subject *subject, const struct signalfd_siginfo *signal, int wait_ms)
{
    int number = (int)signal->ssi_signo;
    pid_t sender = (pid_t)signal->ssi_pid;
    subject->last_signal = number;
    subject->was_interrupted |= asks_to_end(subject, number);
    if (!subject->program || subject->has_ended || child_has_it(subject, number, sender, wait_ms) ||
        sender == subject->pid)
        return;
    if (signal->ssi_code == SI_QUEUE)
        sigqueue(subject->pid, number,
                 (union sigval){.sival_ptr = GSIZE_TO_POINTER(signal->ssi_ptr)});
    else
        kill(subject->pid, number);
}

bool subject_attend(Subject *subject)
{
    struct signalfd_siginfo signal;
    for (int wait_ms = STRAGGLING_MS;
         read(subject->signals, &signal, sizeof signal) == sizeof signal;) {
        if (!is_ours(&signal)) {
            take_signal(subject, &signal, wait_ms);
            wait_ms = 0;
        }
    }
    if (subject->program)
        reap(subject);
    else
        subject->has_ended = poll(&(struct pollfd){subject->pidfd, POLLIN, 0}, 1, 0) > 0;
    return !subject->has_ended && (subject->program || !subject->was_interrupted);
}

void subject_await(Subject *subject)
{
    expect_child_signals(0);
    while (subject->program && subject->gate < 0 && subject_attend(subject))
        poll(&(struct pollfd){subject->signals, POLLIN, 0}, 1, -1);
}

bool subject_has_ended(const Subject *subject)
{
    return subject->has_ended;
}

bool subject_was_interrupted(const Subject *subject)
{
    return subject->was_interrupted;
}

bool subject_was_killed(const Subject *subject)
{
    return subject->was_killed;
}

int subject_status(const Subject *subject)
{
    return subject->status;
}

UsageEvent subject_usage(const Subject *subject)
{
    if (subject->program && subject->has_ended)
        return subject->usage;
    UsageEvent now = subject->usage;
    process_usage(subject->pid, &now);
    return (UsageEvent){now.user_seconds - subject->usage.user_seconds,
                        now.kernel_seconds - subject->usage.kernel_seconds};
}
