/* Opens perf events, and explains the kernel's refusals. */
#include "sampler/perf/perf_event.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { HIGHEST_USABLE_PARANOIA = 2 };

G_DEFINE_QUARK(kremperf_sampler_error, sampler_error)

struct perf_event_attr perf_event_attributes(uint32_t type, uint64_t config)
{
    return (struct perf_event_attr){
        .type = type,
        .size = sizeof(struct perf_event_attr),
        .config = config,
        .disabled = true,
        .exclude_kernel = true,
        .exclude_hv = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
    };
}

int perf_event_open(const struct perf_event_attr *attr, pid_t tid, int cpu, int group_fd,
                    unsigned long flags)
{
    struct perf_event_attr writable = *attr; /* the kernel may store its own size there */
    return (int)syscall(SYS_perf_event_open, &writable, tid, cpu, group_fd,
                        flags | PERF_FLAG_FD_CLOEXEC);
}

bool perf_event_is_accepted(const struct perf_event_attr *attr)
{
    int fd = perf_event_open(attr, 0, -1, -1, 0);
    return fd >= 0 && close(fd) == 0;
}

static void close_element(void *fd)
{
    close(*(int *)fd);
}

GArray *perf_event_descriptors_new(void)
{
    GArray *descriptors = g_array_new(false, false, sizeof(int));
    g_array_set_clear_func(descriptors, close_element);
    return descriptors;
}

int64_t kernel_setting(const char *name, int64_t fallback)
{
    g_autofree char *path = g_build_filename("/proc/sys/kernel", name, NULL);
    g_autofree char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_ascii_strtoll(text, NULL, 10)
                                                        : fallback;
}

char *perf_event_explain_denial(int64_t paranoia, gboolean is_filtered, pid_t pid)
{
    GString *text = g_string_new("the kernel refuses perf_event");
    bool is_paranoid = paranoia > HIGHEST_USABLE_PARANOIA;
    if (is_paranoid)
        g_string_append_printf(
            text,
            ". kernel.perf_event_paranoid is %d, which asks for CAP_SYS_ADMIN; "
            "to let users sample their own programs, run: sudo sysctl kernel.perf_event_paranoid=2",
            (int)paranoia);
    if (is_filtered)
        g_string_append(text, ". A seccomp filter is in force, as in a default container; start "
                              "the container with: docker run --cap-add PERFMON");
    if (!is_paranoid && pid > 0)
        g_string_append_printf(text,
                               ". Process %d may be another user's, or setuid; record it as its "
                               "owner, or with: sudo kremperf record -p %d",
                               pid, pid);
    else if (!is_paranoid && !is_filtered)
        g_string_append(text, ". A security module such as SELinux may forbid it; see the audit "
                              "log, or run kremperf with sudo");
    return g_string_free(text, false);
}

void perf_event_set_error(GError **error, int error_number, pid_t pid)
{
    if (error_number == EACCES || error_number == EPERM) {
        g_autofree char *text = perf_event_explain_denial(
            kernel_setting("perf_event_paranoid", HIGHEST_USABLE_PARANOIA),
            prctl(PR_GET_SECCOMP) > 0, pid);
        g_set_error_literal(error, SAMPLER_ERROR, SAMPLER_ERROR_REFUSED, text);
    } else if (error_number == ESRCH) {
        g_set_error(error, SAMPLER_ERROR, SAMPLER_ERROR_NO_PROCESS, "there is no process %d", pid);
    } else if (error_number == EMFILE) {
        g_set_error(error, SAMPLER_ERROR, SAMPLER_ERROR_LIMIT,
                    "too many open files: sampling takes up to four for each thread on each "
                    "processor; raise the limit with: ulimit -n");
    } else if (error_number == ENOSYS) {
        g_set_error(error, SAMPLER_ERROR, SAMPLER_ERROR_REFUSED,
                    "there is no perf_event here: the kernel lacks CONFIG_PERF_EVENTS, or a "
                    "sandbox hides it; record on the host");
    } else {
        g_set_error(error, SAMPLER_ERROR, SAMPLER_ERROR_REFUSED,
                    "cannot open a perf event: %s; `kremperf doctor` shows what this machine "
                    "allows",
                    g_strerror(error_number));
    }
}

void perf_event_set_wide_error(GError **error, int error_number, const char *cgroup)
{
    if (error_number == EACCES || error_number == EPERM)
        g_set_error(error, SAMPLER_ERROR, SAMPLER_ERROR_REFUSED,
                    "sampling %s takes root or CAP_PERFMON%s; use sudo, or name one of your own "
                    "processes with --pid",
                    cgroup ? "a cgroup" : "the whole machine",
                    kernel_setting("perf_event_paranoid", 0) > HIGHEST_USABLE_PARANOIA
                        ? ", and CAP_SYS_ADMIN while kernel.perf_event_paranoid is above 2"
                        : "");
    else if (cgroup && (error_number == ENOENT || error_number == EBADF))
        g_set_error(error, SAMPLER_ERROR, SAMPLER_ERROR_REFUSED,
                    "cannot sample %s: it is gone, or not in the hierarchy that has the perf_event "
                    "controller; /proc/cgroups shows which that is",
                    cgroup);
    else
        perf_event_set_error(error, error_number, 0);
}
