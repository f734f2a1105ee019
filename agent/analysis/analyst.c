/* Starts the analysis process, questions it under a time limit, and ends it. */
#include "agent/analysis/analyst.h"

#include "agent/analysis/analysis.h"
#include "agent/analysis/channel.h"
#include "agent/analysis/window_bytes.h"
#include "agent/error.h"
#include "agent/metrics/labels.h"
#include "common/seconds.h"

#include <errno.h>
#include <math.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>

static bool spawn(Analyst *analyst, char **arguments, Broker *broker, GError **error)
{
    int control[2], brokered[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, control) != 0)
        return agent_fail(error, "cannot make a socket: %s", g_strerror(errno));
    analyst->socket = control[0];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, brokered) != 0) {
        close(control[1]);
        return agent_fail(error, "cannot make a socket: %s", g_strerror(errno));
    }
    broker_serve(broker, brokered[0]);

    /* Through /proc, so that an upgrade on disk does not give us a child of another version. */
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, "/proc/self/exe");
    g_strv_builder_addv(builder, (const char **)arguments);
    g_auto(GStrv) command = g_strv_builder_end(builder);
    bool is_started = g_spawn_async_with_pipes_and_fds(
        NULL, (const char *const *)command, NULL,
        G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_FILE_AND_ARGV_ZERO | G_SPAWN_STDOUT_TO_DEV_NULL, NULL,
        NULL, -1, -1, -1, (int[]){control[1], brokered[1], broker_progress(broker)},
        (int[]){ANALYSIS_CONTROL_FD, ANALYSIS_BROKER_FD, ANALYSIS_PROGRESS_FD}, 3, &analyst->pid,
        NULL, NULL, NULL, error);
    close(control[1]);
    close(brokered[1]);
    return is_started;
}

/* Without CAP_KILL a signal may be refused, but a process that has lost its socket soon ends. */
static int end_process(Analyst *analyst)
{
    int status = 0;
    if (analyst->socket >= 0)
        shutdown(analyst->socket, SHUT_RDWR);
    if (analyst->pid > 0)
        waitpid(analyst->pid, &status, kill(analyst->pid, SIGKILL) == 0 ? 0 : WNOHANG);
    analyst->pid = 0;
    return status;
}

static bool explain_silence(Analyst *analyst, GError **error)
{
    bool is_late = errno == EAGAIN;
    int status = end_process(analyst);
    if (is_late)
        return agent_fail(error, "the analysis process did not answer within --time-limit");
    if (!WIFSIGNALED(status))
        return agent_fail(error, "the analysis process ended with status %d", WEXITSTATUS(status));
    return agent_fail(error, "the analysis process died (%s), perhaps at its --memory-limit",
                      g_strsignal(WTERMSIG(status)));
}

static json_t *await_answer(Analyst *analyst, GError **error)
{
    errno = 0;
    json_t *answer = channel_receive(analyst->socket, NULL);
    if (!answer)
        explain_silence(analyst, error);
    return answer;
}

static GPtrArray *await_windows(Analyst *analyst, GError **error)
{
    errno = 0;
    g_autoptr(GBytes) bytes = channel_receive_bytes(analyst->socket);
    if (!bytes) {
        explain_silence(analyst, error);
        return NULL;
    }
    GPtrArray *windows = windows_unpack(bytes);
    if (!windows) {
        end_process(analyst);
        agent_fail(error, "the analysis process sent a malformed window");
    }
    return windows;
}

static bool await_start(Analyst *analyst, double seconds, GError **error)
{
    struct timeval limit = {(time_t)seconds, (suseconds_t)(fmod(seconds, 1) * G_USEC_PER_SEC)};
    setsockopt(analyst->socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    setsockopt(analyst->socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    json_auto_t *answer = await_answer(analyst, error);
    if (!answer)
        return false;
    analyst->uses_bpf = g_strcmp0(labels_get(answer, "sampler"), "bpf") == 0;
    analyst->sees_kernel = json_is_true(json_object_get(answer, "kernel"));
    g_autofree char *complaint = channel_unpack_bytes(json_object_get(answer, "error"));
    return !*complaint || agent_fail(error, "%s", complaint);
}

Analyst *analyst_start(char **arguments, Broker *broker, double seconds, GError **error)
{
    Analyst *analyst = g_new(Analyst, 1);
    *analyst = (Analyst){.socket = -1, .start_time = g_get_monotonic_time()};
    if (!spawn(analyst, arguments, broker, error) || !await_start(analyst, seconds, error))
        g_clear_pointer(&analyst, analyst_free);
    return analyst;
}

void analyst_free(Analyst *analyst)
{
    if (!analyst)
        return;
    end_process(analyst);
    if (analyst->socket >= 0)
        close(analyst->socket);
    g_free(analyst);
}

GPtrArray *analyst_take_windows(Analyst *analyst, int level, GError **error)
{
    channel_send(analyst->socket, json_pack("{si}", "level", level), -1);
    json_auto_t *answer = await_answer(analyst, error);
    if (!answer)
        return NULL;
    analyst->frequency = (int)json_integer_value(json_object_get(answer, "frequency"));
    analyst->processes = (int)json_integer_value(json_object_get(answer, "processes"));
    for (size_t i = 0; i < FILTER_OUTCOMES; i++)
        analyst->outcomes[i] =
            json_integer_value(json_array_get(json_object_get(answer, "outcomes"), i));

    return await_windows(analyst, error);
}

double analyst_processor_seconds(const Analyst *analyst)
{
    clockid_t clock;
    struct timespec time = {0};
    if (analyst && analyst->pid > 0 && clock_getcpuclockid(analyst->pid, &clock) == 0)
        clock_gettime(clock, &time);
    return timespec_seconds(time);
}
