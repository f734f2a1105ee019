/* Lists processors from sysfs, and tries their cycle counter. */
#include "sampler/perf/processors.h"

#include "sampler/event.h"
#include "sampler/perf/perf_event.h"
#include "sampler/perf/ring.h"
#include "sampler/thread_clock.h"

#include <sched.h>
#include <unistd.h>

enum { TRIAL_NS = 500000, TRIAL_PERIOD = 400000 };
static const double LONGEST_TRIAL_SECONDS = 0.01;

static char *read_sysfs(const char *directory, const char *name)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    return text;
}

/* Lists read like "0-3,8". */
static bool list_holds(char *list, int cpu)
{
    while (g_ascii_isdigit(*list)) {
        gint64 first = g_ascii_strtoll(list, &list, 10);
        gint64 last = *list == '-' ? g_ascii_strtoll(list + 1, &list, 10) : first;
        if (first <= cpu && cpu <= last)
            return true;
        list += *list == ',';
    }
    return false;
}

static void assign_hybrid_pmus(const char *sysfs, GArray *processors)
{
    g_autofree char *devices = g_build_filename(sysfs, "bus/event_source/devices", NULL);
    g_autoptr(GDir) directory = g_dir_open(devices, 0, NULL);
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        if (!g_str_has_prefix(name, "cpu_"))
            continue;
        g_autofree char *pmu = g_build_filename(devices, name, NULL);
        g_autofree char *cpus = read_sysfs(pmu, "cpus");
        g_autofree char *type = read_sysfs(pmu, "type");
        for (guint i = 0; cpus && type && i < processors->len; i++) {
            Processor *processor = &g_array_index(processors, Processor, i);
            if (list_holds(cpus, processor->cpu))
                processor->pmu_config = g_ascii_strtoull(type, NULL, 10) << PERF_PMU_TYPE_SHIFT;
        }
    }
}

GArray *processors_list(const char *sysfs)
{
    enum { KERNEL_CPU_LIMIT = 8192 };
    GArray *processors = g_array_new(false, false, sizeof(Processor));
    g_autofree char *online = read_sysfs(sysfs, "devices/system/cpu/online");
    int limit = online ? KERNEL_CPU_LIMIT : (int)sysconf(_SC_NPROCESSORS_CONF);
    for (int cpu = 0; cpu < limit; cpu++) {
        if (!online || list_holds(online, cpu))
            g_array_append_vals(processors, &(Processor){.cpu = cpu}, 1);
    }
    assign_hybrid_pmus(sysfs, processors);
    return processors;
}

static bool spin_until_sampled(Ring *ring)
{
    double end = own_seconds() + LONGEST_TRIAL_SECONDS;
    do {
        for (uint64_t start = event_clock_ns(); event_clock_ns() - start < TRIAL_NS;)
            continue;
    } while (ring && !ring_peek(ring) && own_seconds() < end);
    return ring && ring_peek(ring);
}

CycleCounter processors_try_cycles(const GArray *processors)
{
    struct perf_event_attr attr =
        perf_event_attributes(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
    int cpu = sched_getcpu();
    for (guint i = 0; i < processors->len; i++) {
        if (g_array_index(processors, Processor, i).cpu == cpu)
            attr.config |= g_array_index(processors, Processor, i).pmu_config;
    }
    attr.disabled = false;
    attr.sample_period = TRIAL_PERIOD;
    attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
    int fd = perf_event_open(&attr, 0, -1, -1, 0);
    if (fd < 0) {
        /* Where the kernel knows that a counter cannot interrupt, it refuses a period. */
        attr.sample_period = 0;
        fd = perf_event_open(&attr, 0, -1, -1, 0);
    }
    if (fd < 0)
        return (CycleCounter){0};
    Ring *ring = attr.sample_period ? ring_map(fd, (size_t)sysconf(_SC_PAGESIZE)) : NULL;
    bool is_sampled = spin_until_sampled(ring);
    struct {
        uint64_t cycles, running_ns;
    } count = {0};
    bool has_counted =
        read(fd, &count, sizeof count) == sizeof count && count.cycles > 0 && count.running_ns > 0;
    ring_unmap(ring);
    close(fd);
    if (!has_counted)
        return (CycleCounter){0};
    return (CycleCounter){(double)count.cycles / (double)count.running_ns * 1e9, is_sampled};
}
