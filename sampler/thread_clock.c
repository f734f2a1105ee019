/* Reads /proc/PID/task. */
#include "sampler/thread_clock.h"

#include "common/seconds.h"
#include "sampler/event.h"
#include "sampler/process_scan.h"

static char *read_task_file(pid_t pid, pid_t tid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/%s", pid, tid, name);
    char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    return text;
}

guint thread_clocks_read(pid_t pid, GArray *clocks, cpu_set_t *cores)
{
    g_autoptr(GArray) tids = process_threads(pid);
    for (guint i = 0; i < tids->len; i++) {
        ThreadClock clock = {.pid = pid, .tid = g_array_index(tids, pid_t, i)};
        g_autofree char *statistics = read_task_file(pid, clock.tid, "schedstat");
        g_autofree char *name = read_task_file(pid, clock.tid, "comm");
        if (!statistics || !name)
            continue;
        char *second_field;
        clock.time_ns = event_clock_ns();
        clock.cpu_ns = g_ascii_strtoull(statistics, &second_field, 10);
        clock.queued_ns = g_ascii_strtoull(second_field, NULL, 10);
        g_strlcpy(clock.name, g_strchomp(name), sizeof clock.name);
        g_array_append_val(clocks, clock);
        cpu_set_t allowed;
        if (sched_getaffinity(clock.tid, sizeof allowed, &allowed) == 0)
            CPU_OR(cores, cores, &allowed);
    }
    return tids->len;
}

double own_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return timespec_seconds(now);
}

double rough_own_seconds(void)
{
    enum { FRESH_MICROSECONDS = 200 };
    static _Thread_local double read_seconds, given_seconds;
    static _Thread_local gint64 read_time;
    gint64 now = g_get_monotonic_time();
    if (now - read_time > FRESH_MICROSECONDS) {
        read_seconds = own_seconds();
        now = read_time = g_get_monotonic_time();
    }
    given_seconds = MAX(given_seconds, read_seconds + (double)(now - read_time) / G_USEC_PER_SEC);
    return given_seconds;
}
