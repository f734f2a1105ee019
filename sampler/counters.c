/* Opens counter groups, and turns their readings into each sample's share. */
#include "sampler/counters.h"

#include "sampler/perf_event.h"
#include "sampler/processors.h"

#include <unistd.h>

enum {
    MOST_POLLED_GROUPS = 16, /* each reading may interrupt the program */
    SHORTEST_POLL_NS = 5000000,
    MOST_SCALING = 32,
};
static const uint64_t GROUP_FORMAT =
    PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;

const CounterEvents hardware_counters = {
    PERF_TYPE_HARDWARE, {PERF_COUNT_HW_INSTRUCTIONS, PERF_COUNT_HW_CACHE_MISSES}, false};

/* The last values of one group. A sampling event is known by its processor and its period. */
typedef struct {
    int cpu;
    uint64_t period;
    uint64_t values[1 + COUNTER_MEMBERS], enabled_ns, running_ns;
} Reading;

typedef struct {
    double per_leader[COUNTER_MEMBERS];
    double scale; /* the time enabled over the time running; 0 until there is a reading */
} Ratios;

/* A thread's events, or all the processors' where events are not inherited. */
typedef struct {
    GArray *readings;
    Ratios ratios;
} Owner;

struct Counters {
    CounterEvents events;
    struct perf_event_attr sampling;
    const GArray *processors;
    int member_count;
    bool is_polled, has_branches;
    GArray *descriptors, *polled_leaders; /* of int; the second are among the first */
    GHashTable *owners;                   /* tid, or 0 -> Owner */
    Reading polled;
    Ratios latest;
    uint64_t poll_ns;
};

static uint64_t with_pmu(uint32_t type, uint64_t config, uint64_t pmu_config)
{
    return type == PERF_TYPE_HARDWARE ? (config & PERF_HW_EVENT_MASK) | pmu_config : config;
}

bool counters_join(Counters *counters, int leader_fd, const struct perf_event_attr *leader,
                   pid_t tid, int cpu, unsigned long flags)
{
    const CounterEvents *events = &counters->events;
    for (int i = 0; i < counters->member_count && (leader->read_format & PERF_FORMAT_GROUP); i++) {
        struct perf_event_attr member =
            perf_event_attributes(events->type, with_pmu(events->type, events->configs[i],
                                                         leader->config & ~PERF_HW_EVENT_MASK));
        member.disabled = false; /* it runs when its leader does */
        member.inherit = leader->inherit;
        member.exclude_kernel = leader->exclude_kernel;
        int fd = perf_event_open(&member, tid, cpu, leader_fd, flags);
        if (fd < 0)
            return false;
        g_array_append_val(counters->descriptors, fd);
    }
    return true;
}

static void close_from(Counters *counters, guint first)
{
    for (guint i = first; i < counters->descriptors->len; i++)
        close(g_array_index(counters->descriptors, int, i));
    g_array_set_size(counters->descriptors, first);
}

/* Returns the leader's descriptor, or -1. */
static int open_group(Counters *counters, struct perf_event_attr leader, uint64_t pmu_config,
                      pid_t tid, int cpu)
{
    guint first = counters->descriptors->len;
    leader.config = with_pmu(leader.type, leader.config, pmu_config);
    int fd = perf_event_open(&leader, tid, cpu, -1, 0);
    if (fd < 0)
        return -1;
    g_array_append_val(counters->descriptors, fd);
    if (counters_join(counters, fd, &leader, tid, cpu, 0))
        return fd;
    close_from(counters, first);
    return -1;
}

static const Processor *processor_at(const Counters *counters, guint index)
{
    return &g_array_index(counters->processors, Processor, index);
}

static bool is_first_of_its_kind(const Counters *counters, guint index)
{
    for (guint i = 0; i < index; i++)
        if (processor_at(counters, i)->pmu_config == processor_at(counters, index)->pmu_config)
            return false;
    return true;
}

static struct perf_event_attr polled_leader(const Counters *counters)
{
    struct perf_event_attr leader =
        perf_event_attributes(counters->sampling.type, counters->sampling.config);
    leader.inherit = true;
    leader.exclude_kernel = counters->sampling.exclude_kernel;
    leader.read_format = PERF_FORMAT_GROUP;
    return leader;
}

/* Tries the present choice on ourselves. */
static bool is_accepted(Counters *counters)
{
    struct perf_event_attr leader = counters->sampling;
    counters_configure(counters, &leader);
    bool is_open = true;
    for (guint i = 0; i < counters->processors->len && is_open; i++) {
        const Processor *processor = processor_at(counters, i);
        if (is_first_of_its_kind(counters, i))
            is_open = open_group(counters, counters->is_polled ? polled_leader(counters) : leader,
                                 processor->pmu_config, 0, processor->cpu) >= 0;
    }
    close_from(counters, 0);
    return is_open;
}

static void choose(Counters *counters)
{
    if (counters->events.type == PERF_TYPE_HARDWARE &&
        counters->sampling.type != PERF_TYPE_HARDWARE)
        return;
    counters->has_branches = true;
    counters->has_branches = is_accepted(counters);
    for (counters->member_count = COUNTER_MEMBERS; counters->member_count > 0;
         counters->member_count--) {
        counters->is_polled = false;
        if (!counters->events.must_poll && is_accepted(counters))
            return;
        counters->is_polled = counters->sampling.inherit;
        if (counters->is_polled && is_accepted(counters))
            return;
    }
    counters->is_polled = false;
}

static void owner_free(void *data)
{
    g_array_unref(((Owner *)data)->readings);
    g_free(data);
}

Counters *counters_new(const CounterEvents *events, const struct perf_event_attr *sampling,
                       const GArray *processors)
{
    Counters *counters = g_new(Counters, 1);
    *counters = (Counters){.events = *events,
                           .sampling = *sampling,
                           .processors = processors,
                           .descriptors = g_array_new(false, false, sizeof(int)),
                           .polled_leaders = g_array_new(false, false, sizeof(int)),
                           .owners = g_hash_table_new_full(NULL, NULL, NULL, owner_free)};
    choose(counters);
    return counters;
}

void counters_free(Counters *counters)
{
    if (!counters)
        return;
    close_from(counters, 0);
    g_array_unref(counters->descriptors);
    g_array_unref(counters->polled_leaders);
    g_hash_table_unref(counters->owners);
    g_free(counters);
}

void counters_configure(const Counters *counters, struct perf_event_attr *sampling)
{
    if (counters->member_count > 0 && !counters->is_polled) {
        sampling->sample_type |= PERF_SAMPLE_READ;
        sampling->read_format |= GROUP_FORMAT;
    }
    if (counters->has_branches) {
        sampling->sample_type |= PERF_SAMPLE_BRANCH_STACK;
        sampling->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_ANY;
    }
}

void counters_follow(Counters *counters, pid_t tid, bool from_exec)
{
    struct perf_event_attr leader = polled_leader(counters);
    leader.disabled = leader.enable_on_exec = from_exec;
    for (guint i = 0; counters->is_polled && i < counters->processors->len; i++) {
        if (!is_first_of_its_kind(counters, i) ||
            counters->polled_leaders->len == MOST_POLLED_GROUPS)
            continue;
        int fd = open_group(counters, leader, processor_at(counters, i)->pmu_config, tid, -1);
        if (fd >= 0)
            g_array_append_val(counters->polled_leaders, fd);
    }
}

/* Leaves `ratios` alone where the leader has not moved, or a thread's count has begun again. */
static void advance(Reading *last, const Reading *now, Ratios *ratios)
{
    if (now->values[0] > last->values[0]) {
        double leader = (double)(now->values[0] - last->values[0]);
        for (int i = 0; i < COUNTER_MEMBERS; i++)
            ratios->per_leader[i] =
                (double)(MAX(now->values[i + 1], last->values[i + 1]) - last->values[i + 1]) /
                leader;
        double scale = now->running_ns > last->running_ns
                           ? (double)(now->enabled_ns - last->enabled_ns) /
                                 (double)(now->running_ns - last->running_ns)
                           : 1;
        ratios->scale = CLAMP(scale, 1, MOST_SCALING);
    }
    *last = *now;
}

void counters_poll(Counters *counters)
{
    if (counters->polled_leaders->len == 0 ||
        event_clock_ns() - counters->poll_ns < SHORTEST_POLL_NS)
        return;
    counters->poll_ns = event_clock_ns();
    Reading sum = {0};
    for (guint i = 0; i < counters->polled_leaders->len; i++) {
        struct {
            uint64_t count, values[1 + COUNTER_MEMBERS];
        } group = {0};
        if (read(g_array_index(counters->polled_leaders, int, i), &group, sizeof group) < 0)
            return;
        for (size_t value = 0; value < G_N_ELEMENTS(sum.values); value++)
            sum.values[value] += group.values[value];
    }
    advance(&counters->polled, &sum, &counters->latest);
}

static Reading *last_reading(Owner *owner, const Reading *now)
{
    for (guint i = 0; i < owner->readings->len; i++) {
        Reading *reading = &g_array_index(owner->readings, Reading, i);
        if (reading->cpu == now->cpu && reading->period == now->period)
            return reading;
    }
    g_array_append_vals(owner->readings, &(Reading){.cpu = now->cpu, .period = now->period}, 1);
    return &g_array_index(owner->readings, Reading, owner->readings->len - 1);
}

/* A sample that was counted in the kernel has no reading, and takes its owner's last ratios. */
static Ratios ratios_of(Counters *counters, const Event *event)
{
    const SampleEvent *sample = &event->sample;
    void *key = GINT_TO_POINTER(counters->sampling.inherit ? event->tid : 0);
    Owner *owner = g_hash_table_lookup(counters->owners, key);
    if (sample->counter_count == 0)
        return owner ? owner->ratios : counters->latest;
    if (!owner) {
        owner = g_new0(Owner, 1);
        owner->readings = g_array_new(false, false, sizeof(Reading));
        g_hash_table_insert(counters->owners, key, owner);
    }
    Reading now = {event->cpu, sample->period, {0}, sample->enabled_ns, sample->running_ns};
    memcpy(now.values, sample->counters, sizeof now.values);
    advance(last_reading(owner, &now), &now, &owner->ratios);
    return owner->ratios;
}

void counters_apply(Counters *counters, Event *event)
{
    if (counters->member_count == 0)
        return;
    if (event->kind == EVENT_EXIT)
        g_hash_table_remove(counters->owners, GINT_TO_POINTER(event->tid));
    Ratios ratios = event->kind == EVENT_SAMPLE ? ratios_of(counters, event) : (Ratios){0};
    if (ratios.scale == 0)
        return;
    /* A thread's event on one processor is "enabled" on the others too, so its times say nothing
     * of multiplexing. The recorder scales such samples to the time that the threads ran. */
    double scale = counters->sampling.inherit ? 1 : ratios.scale;
    SampleEvent *sample = &event->sample;
    sample->seconds *= scale;
    sample->cycles = (double)sample->period * scale;
    sample->instructions = sample->cycles * ratios.per_leader[0];
    sample->cache_misses = sample->cycles * ratios.per_leader[1];
}
