#include "tuner/lab/runner.h"

#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STATUS_NOT_RUN = 127, STATUS_SIGNALLED = 128 };

static const int ENDING_SIGNALS[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

Runner runner_start(double most_seconds)
{
    sigset_t mask;
    sigemptyset(&mask);
    for (size_t i = 0; i < G_N_ELEMENTS(ENDING_SIGNALS); i++) {
        struct sigaction action;
        /* As under nohup. */
        if (sigaction(ENDING_SIGNALS[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&mask, ENDING_SIGNALS[i]);
    }
    sigprocmask(SIG_BLOCK, &mask, NULL);
    signal(SIGCHLD, SIG_DFL);
    return (Runner){.signals = signalfd(-1, &mask, SFD_CLOEXEC),
                    .start = g_get_monotonic_time(),
                    .most_seconds = most_seconds};
}

static void unblock_signals(void)
{
    sigset_t mask;
    sigemptyset(&mask);
    for (size_t i = 0; i < G_N_ELEMENTS(ENDING_SIGNALS); i++)
        sigaddset(&mask, ENDING_SIGNALS[i]);
    sigprocmask(SIG_UNBLOCK, &mask, NULL);
}

void runner_clear(Runner *runner)
{
    close(runner->signals);
    g_clear_error(&runner->error);
    unblock_signals();
}

double runner_elapsed(const Runner *runner)
{
    return (double)(g_get_monotonic_time() - runner->start) / G_USEC_PER_SEC;
}

/* A group of its own lets us end all that it starts. */
static void prepare_child(void *unused)
{
    (void)unused;
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    unblock_signals();
}

static GPid start(const Job *job, GError **error)
{
    const int writing = O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC;
    int streams[] = {open(job->input ? job->input : "/dev/null", O_RDONLY | O_CLOEXEC),
                     open(job->output, writing, 0600), open(job->errors, writing, 0600)};
    GPid pid = 0;
    g_spawn_async_with_pipes_and_fds(
        job->directory, job->argv, (const char *const *)job->environment,
        G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_SEARCH_PATH_FROM_ENVP, prepare_child, NULL, streams[0],
        streams[1], streams[2], NULL, NULL, 0, &pid, NULL, NULL, NULL, error);
    for (size_t i = 0; i < G_N_ELEMENTS(streams); i++)
        close(streams[i]);
    return pid;
}

/* Returns whether it ended by itself. */
static bool await(Runner *runner, GPid pid, double deadline)
{
    struct pollfd watched[] = {{(int)syscall(SYS_pidfd_open, pid, 0), POLLIN, 0},
                               {runner->signals, POLLIN, 0}};
    deadline = fmin(deadline, runner->most_seconds);
    while (!watched[0].revents && !watched[1].revents && runner_elapsed(runner) < deadline)
        poll(watched, G_N_ELEMENTS(watched),
             (int)fmin(ceil(fmax(deadline - runner_elapsed(runner), 0) * 1e3), G_MAXINT));
    close(watched[0].fd);
    struct signalfd_siginfo signal;
    if (watched[1].revents && read(runner->signals, &signal, sizeof signal) == sizeof signal) {
        runner->interruption = (int)signal.ssi_signo;
        g_set_error(&runner->error, TUNE_ERROR, TUNE_INTERRUPTED,
                    "stopped; your files are unchanged");
    } else if (!watched[0].revents && runner_elapsed(runner) >= runner->most_seconds) {
        g_set_error(&runner->error, TUNE_ERROR, TUNE_OUT_OF_TIME,
                    "the time ran out before a patch was measured; raise --time-limit, or use a "
                    "smaller input");
    }
    return watched[0].revents && !runner->error;
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / G_USEC_PER_SEC;
}

JobResult runner_run(Runner *runner, const Job *job)
{
    JobResult result = {.status = STATUS_NOT_RUN};
    if (runner->error)
        return result;
    double begin = runner_elapsed(runner);
    g_autoptr(GError) failure = NULL;
    GPid pid = start(job, &failure);
    if (failure) {
        g_file_set_contents(job->errors, failure->message, -1, NULL);
        return result;
    }
    result.timed_out =
        !await(runner, pid, job->most_seconds ? begin + job->most_seconds : INFINITY);
    result.seconds = runner_elapsed(runner) - begin;
    if (result.timed_out)
        kill(-pid, SIGKILL);
    int status = 0;
    struct rusage usage = {0};
    TEMP_FAILURE_RETRY(wait4(pid, &status, 0, &usage));
    result.was_killed = WIFSIGNALED(status);
    result.status = result.was_killed ? STATUS_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
    result.processor_seconds = seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime);
    return result;
}
