/* The sentinel leaves its signals pending until it is asked, so that they merge as ours do. */
#include "sampler/sentinel.h"

#include <errno.h>
#include <glib.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NS_PER_MS = 1000000, PATIENCE_MS = 1000 };

typedef struct {
    int signal, milliseconds;
    pid_t sender;
} Question;

pid_t sentinel_take_signal(int signal, int milliseconds)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    siginfo_t taken;
    struct timespec wait = {.tv_nsec = (long)milliseconds * NS_PER_MS};
    return TEMP_FAILURE_RETRY(sigtimedwait(&set, &taken, &wait)) == signal ? taken.si_pid : -1;
}

/* Under our name, `pkill kremperf` would reach it too, and look like a signal to the group. */
static void take_other_name(void)
{
    static const char name[] = "signal-witness";
    g_autofree char *arguments = NULL;
    size_t size = 0;
    if (g_file_get_contents("/proc/self/cmdline", &arguments, &size, NULL)) {
        memset(program_invocation_name, 0, size);
        g_strlcpy(program_invocation_name, name, size);
    }
    prctl(PR_SET_NAME, name);
}

G_GNUC_NORETURN static void answer_questions(int socket)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    /* It must hold no pipe of the program's open. */
    dup2(socket, STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    take_other_name();
    for (Question question; read(STDIN_FILENO, &question, sizeof question) == sizeof question;) {
        pid_t sender;
        do
            sender = sentinel_take_signal(question.signal, question.milliseconds);
        while (sender >= 0 && sender != question.sender);
        send(STDIN_FILENO, &(char){sender >= 0}, 1, MSG_NOSIGNAL);
    }
    _exit(EXIT_SUCCESS);
}

bool sentinel_start(GroupSentinel *sentinel)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        answer_questions(ends[1]);
    }
    close(ends[1]);
    if (pid < 0)
        close(ends[0]);
    else
        *sentinel = (GroupSentinel){pid, ends[0]};
    return pid > 0;
}

void sentinel_stop(GroupSentinel *sentinel)
{
    if (sentinel->pid == 0)
        return;
    close(sentinel->socket);
    kill(sentinel->pid, SIGKILL);
    waitpid(sentinel->pid, NULL, 0);
    sentinel->pid = 0;
}

bool sentinel_saw(GroupSentinel *sentinel, int signal, pid_t sender, int milliseconds)
{
    if (sentinel->pid == 0)
        return false;
    Question question = {signal, milliseconds, sender};
    struct pollfd answer = {.fd = sentinel->socket, .events = POLLIN};
    send(sentinel->socket, &question, sizeof question, MSG_NOSIGNAL);
    /* It may have been stopped with the group, and not continued with us. */
    while (poll(&answer, 1, PATIENCE_MS) <= 0)
        kill(sentinel->pid, SIGCONT);
    char has_seen = false;
    return read(sentinel->socket, &has_seen, 1) == 1 && has_seen;
}
