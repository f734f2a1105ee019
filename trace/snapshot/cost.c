/* Prices a snapshot by the program's resident anonymous memory: a fork copies its page tables, and
 * each page that the program then writes is faulted and copied. The price is for writing them all.
 * Huge pages fork faster, but a write splits them, so they count as small ones. */
#include "trace/snapshot/copy.h"
#include "trace/snapshot/snapshot.h"

#include <math.h>

static const double PAUSE_SECONDS = 0.25e-3;
static const double PAUSE_SECONDS_PER_BYTE = 10e-3 / (1 << 30);
static const double FAULT_SECONDS_PER_BYTE = 0.7e-3 / (1 << 20);
enum { RESERVE_FRACTION = 10 };

int64_t spare_memory(pid_t pid)
{
    g_autofree char *machine = proc_read("/proc/meminfo");
    int64_t spare = 1024 * (proc_field(machine, "MemAvailable:") -
                            proc_field(machine, "MemTotal:") / RESERVE_FRACTION);
    g_autofree char *groups = proc_read("/proc/%d/cgroup", pid);
    char *group = strstr(groups, "0::/");
    if (!group)
        return spare;
    group = g_strchomp(group + strlen("0::"));
    for (char *end = strchr(group, '\0'); end; end = strrchr(group, '/')) {
        *end = '\0';
        g_autofree char *most = proc_read("/sys/fs/cgroup%s/memory.max", group);
        int64_t limit = g_ascii_strtoll(most, NULL, 10);
        if (limit <= 0)
            continue;
        g_autofree char *use = proc_read("/sys/fs/cgroup%s/memory.stat", group);
        int64_t used = proc_field(use, "anon ") + proc_field(use, "shmem ");
        spare = MIN(spare, limit - limit / RESERVE_FRACTION - used);
    }
    return spare;
}

double snapshot_cost(pid_t pid)
{
    g_autofree char *status = proc_read("/proc/%d/status", pid);
    int64_t bytes = 1024 * (MAX(0, proc_field(status, "RssAnon:")) +
                            MAX(0, proc_field(status, "HugetlbPages:")));
    if (bytes > spare_memory(pid))
        return INFINITY;
    return PAUSE_SECONDS + (double)bytes * (PAUSE_SECONDS_PER_BYTE + FAULT_SECONDS_PER_BYTE);
}
