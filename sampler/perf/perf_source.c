/* Samples through inherited per-processor perf events. A running event's period cannot be changed
 * in every thread, so each rate has events of its own, and one rate is enabled at a time.
 *
 * A new thread pays for a copy of every event. So with many processors the source is lean: it has
 * two rates, and the slower one's events stay enabled and do the tracking too. */
#include "sampler/perf/perf_source.h"

#include "sampler/perf/counters.h"
#include "sampler/perf/perf_event.h"
#include "sampler/perf/processors.h"
#include "sampler/perf/rate_schedule.h"
#include "sampler/perf/ring_set.h"
#include "sampler/perf/x86/registers.h"
#include "sampler/process_scan.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    TRACKING = RATE_LEVEL_LIMIT, /* the events that report mappings, tasks and switches */
    ROLE_COUNT,
    MOST_INHERITED_EVENTS = 64, /* or two for each processor */
    IDLE_AFTER_NS = 50000000,
    IDLE_DRAIN_NS = 20000000,
    NS_PER_SECOND = 1000000000,
};

/* A recording wants values from a short run, and an agent has all the time that it needs. */
static const BpfPassing RECORDING_PASSING = {64, 4}, CONTINUOUS_PASSING = {16, 8};

struct PerfSource {
    PerfSourceOptions options;
    EventSink sink;
    GArray *processors;
    RingSet *rings;
    double cycles_per_second;      /* 0 where cpu-clock is sampled */
    struct perf_event_attr common; /* what the events of every role share */
    struct perf_event_attr layout; /* decodes any of their records */
    CounterPlan counter_plan;
    Counters *counters;
    BpfFilter *filter;
    GArray *descriptors[ROLE_COUNT]; /* of int, by rate level */
    GArray *members;                 /* the descriptors of their groups */
    int tracking_role;               /* TRACKING, or a lean source's slowest level */
    RateSchedule schedule;
    bool must_repeat_switch;
    uint64_t last_sample_ns;
    uint64_t reported_lost, counted_lost;
};

static bool is_either(const char *option, const char *text, const char *first, const char *second,
                      GError **error)
{
    if (g_str_equal(text, first) || g_str_equal(text, second))
        return true;
    g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "%s takes %s or %s, not '%s'",
                option, first, second, text);
    return false;
}

bool sampler_kind_parse(const char *text, SamplerKind *kind, GError **error)
{
    *kind = g_str_equal(text, "bpf") ? SAMPLER_BPF : SAMPLER_PERF;
    return is_either("--sampler", text, "bpf", "perf", error);
}

bool sampled_event_parse(const char *text, SampledEvent *event, GError **error)
{
    *event = g_str_equal(text, "cycles") ? SAMPLE_CYCLES : SAMPLE_CLOCK;
    return is_either("--event", text, "cycles", "cpu-clock", error);
}

static bool is_continuous(const PerfSource *source)
{
    return source->options.continuous_drain_ns > 0;
}

static bool is_lean(const PerfSource *source)
{
    return source->tracking_role != TRACKING;
}

/* Its samples are dropped while the faster level is on. */
static bool is_standby(const PerfSource *source, int role)
{
    return role == source->tracking_role && role != 0;
}

static double units_per_second(const PerfSource *source)
{
    return source->cycles_per_second > 0 ? source->cycles_per_second : NS_PER_SECOND;
}

static uint64_t period_of(const PerfSource *source, int level)
{
    return (uint64_t)(units_per_second(source) / source->schedule.frequencies[level]);
}

static struct perf_event_attr common_attributes(const PerfSource *source)
{
    struct perf_event_attr attr = perf_event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attr.inherit = source->options.pid != 0;
    attr.sample_id_all = true;
    attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |
                       PERF_SAMPLE_PERIOD | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr.sample_regs_user = PERF_GENERAL_REGISTERS;
    attr.sample_stack_user = ring_set_stack_bytes(source->rings);

    /* Linux 6.0 added a count of lost records. */
    attr.read_format = PERF_FORMAT_LOST;
    if (!perf_event_is_accepted(&attr))
        attr.read_format = 0;
    attr.exclude_kernel = !is_continuous(source);
    if (is_continuous(source) && !perf_event_is_accepted(&attr))
        attr.exclude_kernel = true;
    return attr;
}

static struct perf_event_attr role_attributes(const PerfSource *source, int role,
                                              const Processor *processor)
{
    struct perf_event_attr attr = source->common;
    attr.enable_on_exec = source->options.from_exec && (role == source->tracking_role || role == 0);
    if (role == source->tracking_role) {
        attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = true;
        attr.task = true;
        attr.context_switch = !is_continuous(source);
    }
    if (role == TRACKING)
        return attr;
    attr.sample_period = period_of(source, role);
    if (source->cycles_per_second > 0) {
        attr.type = PERF_TYPE_HARDWARE;
        attr.config = PERF_COUNT_HW_CPU_CYCLES | processor->pmu_config;
    } else {
        attr.config = PERF_COUNT_SW_CPU_CLOCK;
        attr.exclude_idle = true;
    }
    counter_plan_configure(&source->counter_plan, &attr);
    return attr;
}

/* `tid` is -1 for every thread, or a cgroup's descriptor. Returns 0 or an errno. */
static int open_role(PerfSource *source, int role, pid_t tid)
{
    for (guint i = 0; i < source->processors->len; i++) {
        const Processor *processor = &g_array_index(source->processors, Processor, i);
        struct perf_event_attr attr = role_attributes(source, role, processor);
        unsigned long flags = source->options.cgroup ? PERF_FLAG_PID_CGROUP : 0;
        int fd = perf_event_open(&attr, tid, processor->cpu, -1, flags);
        if (fd < 0)
            return errno;
        g_array_append_val(source->descriptors[role], fd);
        if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_set_fd(source->rings, i)) != 0 ||
            !counter_plan_join(&source->counter_plan, fd, &attr, tid, processor, flags,
                               source->members) ||
            (source->filter && !is_standby(source, role) && !bpf_filter_attach(source->filter, fd)))
            return errno;
    }
    return 0;
}

static int open_thread(PerfSource *source, pid_t pid, pid_t tid)
{
    int failure = is_lean(source) ? 0 : open_role(source, TRACKING, tid);
    for (int level = 0; level < source->schedule.level_count && !failure; level++)
        failure = open_role(source, level, tid);
    if (!failure)
        counters_follow(source->counters, pid, tid, source->options.from_exec);
    return failure;
}

/* Threads that start later inherit the events. One that starts while these are being opened may
 * be missed; listing the threads again would risk sampling it twice. */
static bool open_process(PerfSource *source, pid_t pid, GError **error)
{
    g_autoptr(GArray) threads = process_threads(pid);
    int failure = ESRCH;
    for (guint i = 0; i < threads->len && (failure == 0 || failure == ESRCH); i++) {
        int result = open_thread(source, pid, g_array_index(threads, pid_t, i));
        if (result != ESRCH)
            failure = result;
    }
    if (failure)
        perf_event_set_error(error, failure, pid);
    return !failure;
}

static void control_role(const PerfSource *source, int role, unsigned long request)
{
    const GArray *descriptors = source->descriptors[role];
    for (guint i = 0; i < descriptors->len; i++)
        ioctl(g_array_index(descriptors, int, i), request, 0);
}

static bool attach(PerfSource *source, GError **error)
{
    g_autoptr(GArray) family = process_family(source->options.pid);
    if (!open_process(source, source->options.pid, error))
        return false;
    /* A descendant that has ended, or is another user's, is left out. */
    for (guint i = family->len - 1; i > 0; i--) {
        if (!open_process(source, g_array_index(family, pid_t, i), NULL))
            g_array_remove_index(family, i);
    }
    control_role(source, source->tracking_role, PERF_EVENT_IOC_ENABLE);
    if (!is_continuous(source) && !process_announce(source->options.pid, &source->sink, error))
        return false;
    for (guint i = 1; i < family->len && !is_continuous(source); i++)
        process_announce(g_array_index(family, pid_t, i), &source->sink, NULL);
    control_role(source, 0, PERF_EVENT_IOC_ENABLE);
    return true;
}

static bool watch_processors(PerfSource *source, GError **error)
{
    const char *cgroup = source->options.cgroup;
    int directory = cgroup ? open(cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    int failure = cgroup && directory < 0 ? errno : open_thread(source, 0, directory);
    if (directory >= 0)
        close(directory);
    if (failure) {
        perf_event_set_wide_error(error, failure, cgroup);
        return false;
    }
    control_role(source, source->tracking_role, PERF_EVENT_IOC_ENABLE);
    control_role(source, 0, PERF_EVENT_IOC_ENABLE);
    return true;
}

static bool load_filter(PerfSource *source, GError **error)
{
    SamplerKind sampler = source->options.sampler;
    if (sampler != SAMPLER_PERF)
        source->filter =
            bpf_filter_new(is_continuous(source) ? CONTINUOUS_PASSING : RECORDING_PASSING,
                           source->common.sample_stack_user, sampler == SAMPLER_BPF ? error : NULL);
    return source->filter || sampler != SAMPLER_BPF;
}

/* How many more events each sampling event can have beside it; negative where there are too many.
 */
static int spare_inherited_events(const PerfSource *source)
{
    int levels = source->schedule.level_count;
    int spare = MOST_INHERITED_EVENTS / (int)source->processors->len - 1 - levels;
    return spare < 0 || is_lean(source) ? -1 : spare / levels;
}

static void choose_tracking(PerfSource *source)
{
    /* A standby level bypasses BPF, and is where a recording spends most of its time. */
    bool needs_filter = source->options.sampler == SAMPLER_BPF && !is_continuous(source);
    source->tracking_role = TRACKING;
    if (source->options.pid == 0 || needs_filter || spare_inherited_events(source) >= 0)
        return;
    rate_schedule_keep_ends(&source->schedule);
    source->tracking_role = source->schedule.level_count - 1;
}

/* Sets `can_count` where the hardware counters are to be read. */
static bool choose_event(PerfSource *source, bool *can_count, GError **error)
{
    SampledEvent wanted = source->options.event;
    CycleCounter counter =
        wanted == SAMPLE_CLOCK ? (CycleCounter){0} : processors_try_cycles(source->processors);
    *can_count = counter.cycles_per_second > 0;
    if (counter.takes_samples && !is_continuous(source))
        source->cycles_per_second = counter.cycles_per_second;
    if (wanted != SAMPLE_CYCLES || source->cycles_per_second > 0)
        return true;
    g_set_error(error, SAMPLER_ERROR, SAMPLER_ERROR_REFUSED,
                "cycles cannot be sampled here, and `kremperf doctor` says why; leave out --event");
    return false;
}

/* An ignored process must stay out of the counts, and an agent's sandbox opens no more events. */
static Heirs counted_heirs(const PerfSource *source)
{
    if (!source->options.is_ignored)
        return HEIRS_ALL;
    return is_continuous(source) && counter_plan_can_count_threads_alone() ? HEIRS_THREADS
                                                                           : HEIRS_NONE;
}

static void choose_counters(PerfSource *source, bool can_count)
{
    const Processor *first = &g_array_index(source->processors, Processor, 0);
    struct perf_event_attr bare = role_attributes(source, 0, first);
    if (can_count)
        source->counter_plan =
            counter_plan_choose(&bare, source->processors, spare_inherited_events(source));
    source->counters = counters_new(&source->counter_plan, counted_heirs(source));
    source->layout = role_attributes(source, 0, first);
}

static bool plan_rates(PerfSource *source, GError **error)
{
    source->schedule = is_continuous(source) ? rate_schedule_new_steered(source->options.frequency)
                                             : rate_schedule_new(source->options.frequency);
    if (source->options.is_gentle && source->options.frequency == 0)
        source->schedule = rate_schedule_new_gentle();
    int allowed = (int)kernel_setting("perf_event_max_sample_rate", G_MAXINT);
    if (source->options.frequency > allowed) {
        g_set_error(error, SAMPLER_ERROR, SAMPLER_ERROR_LIMIT,
                    "kernel.perf_event_max_sample_rate allows %d samples a second; ask for fewer, "
                    "or run: sudo sysctl kernel.perf_event_max_sample_rate=%d",
                    allowed, source->options.frequency);
        return false;
    }
    /* Above the limit the kernel would drop samples without counting them. */
    source->schedule.frequencies[0] = MIN(source->schedule.frequencies[0], allowed);
    return true;
}

static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static bool start(PerfSource *source, GError **error)
{
    raise_descriptor_limit();
    bool can_count;
    if (!plan_rates(source, error) || !choose_event(source, &can_count, error))
        return false;
    choose_tracking(source);
    source->rings = ring_set_new(source->processors, error);
    if (!source->rings)
        return false;
    source->common = common_attributes(source);
    choose_counters(source, can_count);
    if (!load_filter(source, error))
        return false;
    source->last_sample_ns = event_clock_ns();
    if (source->options.pid == 0)
        return watch_processors(source, error);
    return source->options.from_exec ? open_process(source, source->options.pid, error)
                                     : attach(source, error);
}

PerfSource *perf_source_open(const PerfSourceOptions *options, EventSink sink, GError **error)
{
    PerfSource *source = g_new0(PerfSource, 1);
    source->options = *options;
    source->sink = sink;
    source->processors = processors_list("/sys");
    for (int role = 0; role < ROLE_COUNT; role++)
        source->descriptors[role] = perf_event_descriptors_new();
    source->members = perf_event_descriptors_new();
    if (!start(source, error))
        g_clear_pointer(&source, perf_source_close);
    return source;
}

void perf_source_close(PerfSource *source)
{
    if (!source)
        return;
    for (int role = 0; role < ROLE_COUNT; role++)
        g_array_unref(source->descriptors[role]);
    g_array_unref(source->members);
    counters_free(source->counters);
    bpf_filter_free(source->filter);
    ring_set_free(source->rings);
    g_array_unref(source->processors);
    g_free(source);
}

const char *perf_source_event_name(const PerfSource *source)
{
    return source->cycles_per_second > 0 ? "cycles" : "cpu-clock";
}

bool perf_source_sees_kernel(const PerfSource *source)
{
    return !source->common.exclude_kernel;
}

BpfFilter *perf_source_filter(const PerfSource *source)
{
    return source->filter;
}

static void weigh_and_deliver(void *context, Event *event)
{
    PerfSource *source = context;
    if (source->options.is_ignored && event->kind != EVENT_LOST &&
        source->options.is_ignored(event->pid))
        return;
    if (event->kind == EVENT_SAMPLE) {
        event->sample.seconds = (double)event->sample.period / units_per_second(source);
        event->sample.is_timed_by_guess = source->cycles_per_second > 0;
        event->sample.excludes_kernel = source->common.exclude_kernel; /* BPF's counts do not say */
        source->schedule.samples += 1 + event->sample.repeats;
        source->schedule.sampled_seconds += event->sample.seconds;
        source->last_sample_ns = event->time_ns;
    } else if (event->kind == EVENT_EXIT) {
        source->schedule.ended_threads++;
    }
    counters_apply(source->counters, event);
    event_deliver(&source->sink, event);
}

static void deliver_from_ring(void *context, Event *event)
{
    PerfSource *source = context;
    if (event->kind == EVENT_SAMPLE && is_lean(source) &&
        event->sample.period != period_of(source, source->schedule.level) &&
        event->sample.period == period_of(source, source->tracking_role))
        return;
    if (event->kind == EVENT_LOST)
        source->reported_lost += event->lost;
    if (source->filter)
        bpf_filter_precede(source->filter, event, weigh_and_deliver, source);
    weigh_and_deliver(source, event);
}

void perf_source_drain(PerfSource *source)
{
    uint64_t start_ns = event_clock_ns();
    counters_poll(source->counters);
    ring_set_drain(source->rings, &source->layout, deliver_from_ring, source);
    if (source->filter)
        bpf_filter_flush(source->filter, start_ns, weigh_and_deliver, source);
}

static void count_lost(PerfSource *source, int role)
{
    const GArray *descriptors = source->descriptors[role];
    for (guint i = 0; i < descriptors->len && (source->common.read_format & PERF_FORMAT_LOST);
         i++) {
        /* A group gives its size, two times, and then each member's value and losses. */
        uint64_t words[3 + 2 * COUNTER_LIMIT] = {0};
        ssize_t size = read(g_array_index(descriptors, int, i), words, sizeof words);
        source->counted_lost += size > 2 * (ssize_t)sizeof *words ? words[4] : words[1];
    }
}

static void stop_level(PerfSource *source, int level)
{
    control_role(source, level, PERF_EVENT_IOC_DISABLE);
    /* A recording never speeds up again, and threads inherit even a disabled event. */
    if (is_lean(source) && !is_continuous(source)) {
        count_lost(source, level);
        g_array_set_size(source->descriptors[level], 0);
    }
}

int perf_source_set_level(PerfSource *source, int level)
{
    level = MIN(level, source->schedule.level_count - 1);
    bool is_new = level != source->schedule.level;
    if (is_new || source->must_repeat_switch) {
        for (int other = 0; other < source->schedule.level_count; other++)
            if (other != level && other != source->tracking_role)
                stop_level(source, other);
        if (level != source->tracking_role)
            control_role(source, level, PERF_EVENT_IOC_ENABLE);
    }
    source->schedule.level = level;
    /* A thread that was being created during the switch may have inherited the old state. */
    source->must_repeat_switch = is_new;
    return source->schedule.frequencies[level];
}

void perf_source_poll(PerfSource *source, struct pollfd *others, size_t other_count)
{
    size_t ring_count = source->processors->len;
    g_autofree struct pollfd *watched = g_new(struct pollfd, ring_count + other_count);
    for (guint i = 0; i < ring_count; i++)
        watched[i] = (struct pollfd){.fd = ring_set_fd(source->rings, i), .events = POLLIN};
    for (size_t i = 0; i < other_count; i++)
        watched[ring_count + i] = (struct pollfd){.fd = others[i].fd, .events = others[i].events};

    /* A timer, because waking us at each sample would cost the program another interrupt. */
    bool is_idle = event_clock_ns() - source->last_sample_ns > IDLE_AFTER_NS;
    uint64_t wait_ns = is_idle ? IDLE_DRAIN_NS : rate_schedule_drain_ns(&source->schedule);
    wait_ns = is_continuous(source) ? source->options.continuous_drain_ns : wait_ns;
    struct timespec wait = {(time_t)(wait_ns / NS_PER_SECOND), (long)(wait_ns % NS_PER_SECOND)};
    ppoll(watched, ring_count + other_count, &wait, NULL);
    for (size_t i = 0; i < other_count; i++)
        others[i].revents = watched[ring_count + i].revents;

    perf_source_drain(source);
    const RateSchedule *schedule = &source->schedule;
    perf_source_set_level(source, is_continuous(source) ? schedule->level
                                                        : rate_schedule_due_level(schedule));
}

void perf_source_stop(PerfSource *source)
{
    for (int role = 0; role < ROLE_COUNT; role++) {
        control_role(source, role, PERF_EVENT_IOC_DISABLE);
        count_lost(source, role);
    }
    perf_source_drain(source);
    /* A ring reports a loss only with the next record that fits, and there will be none. */
    if (source->counted_lost > source->reported_lost) {
        Event event = {.kind = EVENT_LOST, .cpu = -1, .time_ns = event_clock_ns()};
        event.pid = event.tid = source->options.pid;
        event.lost = source->counted_lost - source->reported_lost;
        weigh_and_deliver(source, &event);
    }
}
