/* Tries each kernel facility that kremperf uses, on this process alone. */
#include "sampler/checkup.h"

#include "sampler/perf/bpf_filter.h"
#include "sampler/perf/perf_event.h"
#include "sampler/perf/processors.h"
#include "sampler/process_memory.h"

#include <errno.h>
#include <math.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum { WANTED_SAMPLE_RATE = 4000, WANTED_RING_KIB = 512 };

G_GNUC_PRINTF(3, 4)
static CheckupItem item(CheckupStatus status, const char *remedy, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *finding = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return (CheckupItem){.status = status, .finding = finding, .remedy = remedy};
}

static bool can_sample(GError **error)
{
    struct perf_event_attr attr =
        perf_event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
    int descriptor = perf_event_open(&attr, 0, -1, -1, 0);
    if (descriptor < 0) {
        perf_event_set_error(error, errno, 0);
        return false;
    }
    close(descriptor);
    return true;
}

static CheckupItem needs_sampling(void)
{
    return item(CHECKUP_LIMITED, NULL, "cannot be tried until sampling works");
}

static CheckupItem check_sampling(void)
{
    g_autoptr(GError) error = NULL;
    if (!can_sample(&error))
        return item(CHECKUP_BROKEN, NULL, "%s", error->message);
    return item(CHECKUP_OK, NULL, "perf_event is allowed; kernel.perf_event_paranoid is %d",
                (int)kernel_setting("perf_event_paranoid", 0));
}

static CheckupItem check_sample_rate(void)
{
    int rate = (int)kernel_setting("perf_event_max_sample_rate", 0);
    if (rate < WANTED_SAMPLE_RATE)
        return item(CHECKUP_LIMITED, "sudo sysctl kernel.perf_event_max_sample_rate=100000",
                    "the kernel allows only %d samples a second, so short runs give few", rate);
    return item(CHECKUP_OK, NULL, "up to %d samples a second", rate);
}

static CheckupItem check_counters(void)
{
    if (!can_sample(NULL))
        return needs_sampling();
    g_autoptr(GArray) processors = processors_list("/sys");
    CycleCounter counter = processors_try_cycles(processors);
    if (counter.takes_samples)
        return item(CHECKUP_OK, NULL, "a trial sample of cycles was taken, at about %.1f GHz",
                    counter.cycles_per_second * 1e-9);
    if (counter.cycles_per_second > 0)
        return item(CHECKUP_LIMITED, "have the hypervisor deliver the PMU's interrupts",
                    "cycles are counted but never interrupt, so cpu-clock is sampled");
    return item(CHECKUP_LIMITED, "give the virtual machine a PMU, as with: qemu -cpu host,pmu=on",
                "no hardware counters, so cpu-clock is sampled and cache misses are not known");
}

static CheckupItem check_process_memory(void)
{
    uint64_t original = 1;
    uint64_t copy;
    int scope = (int)kernel_setting("yama/ptrace_scope", 0);
    if (process_memory_read(getpid(), (uintptr_t)&original, &copy, sizeof copy) == 0)
        return item(CHECKUP_LIMITED, "docker run --cap-add SYS_PTRACE",
                    "process_vm_readv is refused, so deep stacks cannot be read");
    if (scope >= 3)
        return item(CHECKUP_LIMITED, "set kernel.yama.ptrace_scope=1 in /etc/sysctl.d, and reboot",
                    "kernel.yama.ptrace_scope is %d, so no program's deep stacks can be read",
                    scope);
    if (scope > 0 && geteuid() != 0)
        return item(CHECKUP_LIMITED, "sudo sysctl kernel.yama.ptrace_scope=0",
                    "kernel.yama.ptrace_scope is %d, so stacks and snapshots are refused %s", scope,
                    scope == 1 ? "with record -p" : "altogether");
    return item(CHECKUP_OK, NULL, "a program's deep stacks can be read");
}

static CheckupItem check_locked_memory(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    if (geteuid() == 0 || limit.rlim_cur == RLIM_INFINITY)
        return item(CHECKUP_OK, NULL, "no limit on the sample buffers");
    int64_t each = kernel_setting("perf_event_mlock_kb", 0) +
                   (int64_t)(limit.rlim_cur / 1024) / sysconf(_SC_NPROCESSORS_ONLN);
    if (each < WANTED_RING_KIB)
        return item(
            CHECKUP_LIMITED, "sudo sysctl kernel.perf_event_mlock_kb=2048, or raise ulimit -l",
            "only %d KiB of sample buffer for each processor, so samples may be lost", (int)each);
    return item(CHECKUP_OK, NULL, "%d KiB of sample buffer for each processor", (int)each);
}

static CheckupItem check_bpf(void)
{
    g_autoptr(GError) error = NULL;
    bpf_filter_free(bpf_filter_new((BpfPassing){1, 1}, 0, &error));
    if (error)
        return item(CHECKUP_LIMITED,
                    "sudo kremperf agent, or docker run --cap-add BPF --cap-add PERFMON", "%s",
                    error->message);
    return item(CHECKUP_OK, NULL, "the agent's sampler loads");
}

double checkup_processor_quota(const char *mount, const char *cgroup)
{
    double cores = INFINITY;
    g_autofree char *directory = g_strconcat("/", cgroup, NULL);
    for (char *end = strchr(directory, '\0'); end; end = strrchr(directory, '/')) {
        *end = '\0';
        g_autofree char *path = g_build_filename(mount, directory, "cpu.max", NULL);
        g_autofree char *text = NULL;
        char *period;
        double quota =
            g_file_get_contents(path, &text, NULL, NULL) ? g_ascii_strtod(text, &period) : 0;
        if (quota > 0)
            cores = fmin(cores, quota / g_ascii_strtod(period, NULL));
    }
    return cores;
}

static double own_processor_quota(void)
{
    g_autofree char *text = NULL;
    g_file_get_contents("/proc/self/cgroup", &text, NULL, NULL);
    char *line = text ? strstr(text, "0::") : NULL;
    return checkup_processor_quota("/sys/fs/cgroup", line ? g_strchomp(line + strlen("0::")) : "");
}

static CheckupItem check_container(void)
{
    cpu_set_t allowed;
    int online = (int)sysconf(_SC_NPROCESSORS_ONLN);
    int usable = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : online;
    double quota = own_processor_quota();
    const char *filter = prctl(PR_GET_SECCOMP) > 0 ? "a" : "no";
    if (quota < usable)
        return item(CHECKUP_LIMITED, "raise it with docker run --cpus N, or systemd's CPUQuota=",
                    "a quota of %.3g of %d cores caps any speedup here; %s seccomp filter", quota,
                    online, filter);
    if (usable < online)
        return item(CHECKUP_LIMITED,
                    "widen taskset or docker run --cpuset-cpus, or plan with --cores N",
                    "only %d of %d cores may be used; %s seccomp filter", usable, online, filter);
    return item(CHECKUP_OK, NULL, "all %d cores may be used; %s seccomp filter", online, filter);
}

static void item_clear(void *data)
{
    g_free(((CheckupItem *)data)->finding);
}

GArray *checkup_run(void)
{
    static const struct {
        const char *name;
        CheckupItem (*run)(void);
    } checks[] = {
        {"sampling", check_sampling},           {"sample rate", check_sample_rate},
        {"counters", check_counters},           {"process memory", check_process_memory},
        {"locked memory", check_locked_memory}, {"BPF", check_bpf},
        {"container", check_container},
    };
    GArray *items = g_array_new(FALSE, FALSE, sizeof(CheckupItem));
    g_array_set_clear_func(items, item_clear);
    for (size_t index = 0; index < G_N_ELEMENTS(checks); index++) {
        CheckupItem result = checks[index].run();
        result.name = checks[index].name;
        g_array_append_val(items, result);
    }
    return items;
}
