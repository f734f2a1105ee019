/* Starts, questions and stops background programs. */
#include "tests/support/background.h"

#include "sampler/perf/bpf_filter.h"
#include "sampler/process_scan.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STATUS_SIGNALLED = 128 };

int stop_program(Background *program, int signal)
{
    int status = 0;
    ck_assert_int_gt(program->pid, 0);
    kill(program->pid, signal);
    waitpid(program->pid, &status, 0);
    program->pid = 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_SIGNALLED + WTERMSIG(status);
}

static void background_free(void *data)
{
    Background *program = data;
    if (program->pid) {
        kill(program->pid, SIGKILL);
        waitpid(program->pid, NULL, 0);
    }
    g_free(program);
}

Background *start_argv(const char *const *argv)
{
    Background *program = keep(g_new0(Background, 1), background_free);
    char name[] = "log-XXXXXX";
    int log = g_mkstemp_full(name, O_WRONLY | O_APPEND | O_CLOEXEC, 0644);
    program->log = scratch_path(name);
    g_autoptr(GError) error = NULL;
    if (!g_spawn_async_with_fds(NULL, (char **)argv, NULL,
                                G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL,
                                &program->pid, -1, log, log, &error))
        ck_abort_msg("%s", error->message);
    close(log);
    return program;
}

Background *start_agent_argv(const char *const *options)
{
    skip_without_sampling();
    skip_without_program("curl");
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add_many(words, build_path("kremperf"), "agent", "--window=100ms", "-F", "997",
                            "--budget=100", "--listen=0", NULL);
    g_strv_builder_addv(words, (const char **)options);
    g_auto(GStrv) command = g_strv_builder_end(words);
    Background *agent = start_argv((const char *const *)command);
    await(strstr(read_file(agent->log), "listening on") || waitpid(agent->pid, NULL, WNOHANG));
    assert_contains(read_file(agent->log), "listening on");
    return agent;
}

const char *agent_address(const Background *agent)
{
    const char *address = strstr(read_file(agent->log), "http://") + strlen("http://");
    return format_text("%.*s", (int)strcspn(address, "\n"), address);
}

pid_t analysis_pid(const Background *agent)
{
    g_autoptr(GArray) children = process_children(agent->pid);
    return children->len > 0 ? g_array_index(children, pid_t, 0) : 0;
}

const char *fetch(const char *address, const char *path)
{
    return run_program("curl", "-s", "--noproxy", "*", format_text("http://%s%s", address, path))
        .out;
}

double metric_sum(const char *exposition, const char *name)
{
    g_auto(GStrv) lines = g_strsplit(exposition, "\n", -1);
    double sum = 0;
    for (char **line = lines; *line; line++)
        if (g_str_has_prefix(*line, name) && strchr("{ ", (*line)[strlen(name)]))
            sum += g_ascii_strtod(strrchr(*line, ' '), NULL);
    return sum;
}

double agent_metric(const Background *agent, const char *name)
{
    return metric_sum(fetch(agent_address(agent), "/metrics"), name);
}

void skip_without_bpf(void)
{
    skip_without_root();
    skip_without_sampling();
    g_autoptr(GError) error = NULL;
    BpfFilter *filter = bpf_filter_new((BpfPassing){1, 1}, 0, &error);
    /* Any other failure to load is a fault of ours, which the test then shows. */
    if (!filter && access("/sys/kernel/btf/vmlinux", R_OK) != 0)
        skip_test("%s", error->message);
    if (!filter && strstr(error->message, "needs root"))
        skip_as_refused(CAP_SYS_ADMIN, "BPF");
    bpf_filter_free(filter);
}
