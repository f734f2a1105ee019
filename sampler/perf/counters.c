/* Turns the readings of counter groups into each sample's share. */
#include "sampler/perf/counters.h"

#include "sampler/perf/perf_event.h"

#include <math.h>
#include <unistd.h>

enum {
    MOST_POLLED_THREADS = 16, /* each reading may interrupt the program */
    SHORTEST_POLL_NS = 5000000,
    MOST_SCALING = 32,
};
static const double RATE_MEMORY_NS = 60e9;

/* The last values of one group. A sampling event is known by its processor and its period. */
typedef struct {
    int cpu;
    uint64_t period;
    uint64_t values[COUNTER_KINDS], enabled_ns, running_ns;
} CounterReading;

typedef struct {
    double per_cycle[COUNTER_KINDS];
    double scale; /* the time enabled over the time running; 0 until there is a reading */
} Ratios;

/* The groups of a thread, of a process, or of all where they are not told apart. */
typedef struct {
    GArray *readings;
    Ratios ratios;
    GArray *polled; /* of descriptors */
    uint64_t since_ns;
    bool is_idle;
} CounterOwner;

struct Counters {
    CounterPlan plan;
    Heirs heirs;        /* which share an owner */
    GHashTable *owners; /* tid, pid or 0 -> Owner */
    Ratios latest;
    uint64_t poll_ns;
    /* A clock's samples share out the cycles that were lately counted. */
    double counted_cycles, sampled_seconds, cycles_per_second;
};

static void owner_free(void *data)
{
    CounterOwner *owner = data;
    g_array_unref(owner->readings);
    g_array_unref(owner->polled);
    g_free(owner);
}

Counters *counters_new(const CounterPlan *plan, Heirs heirs)
{
    if (!plan->is_polled)
        heirs = plan->sampling.inherit ? HEIRS_NONE : HEIRS_ALL;
    Counters *counters = g_new(Counters, 1);
    *counters = (Counters){.plan = *plan,
                           .heirs = heirs,
                           .owners = g_hash_table_new_full(NULL, NULL, NULL, owner_free)};
    return counters;
}

void counters_free(Counters *counters)
{
    if (!counters)
        return;
    g_hash_table_unref(counters->owners);
    g_free(counters);
}

static void *key_of(const Counters *counters, pid_t pid, pid_t tid)
{
    if (counters->heirs == HEIRS_ALL)
        return NULL;
    return GINT_TO_POINTER(counters->heirs == HEIRS_THREADS ? pid : tid);
}

static CounterOwner *make_owner(Counters *counters, void *key)
{
    CounterOwner *owner = g_hash_table_lookup(counters->owners, key);
    if (!owner) {
        owner = g_new(CounterOwner, 1);
        *owner = (CounterOwner){.readings = g_array_new(false, false, sizeof(CounterReading)),
                                .polled = perf_event_descriptors_new()};
        g_hash_table_insert(counters->owners, key, owner);
    }
    return owner;
}

static gboolean is_idle(G_GNUC_UNUSED void *tid, void *owner, G_GNUC_UNUSED void *data)
{
    return ((CounterOwner *)owner)->is_idle;
}

void counters_follow(Counters *counters, pid_t pid, pid_t tid, bool from_exec)
{
    if (!counters->plan.is_polled)
        return;
    void *key = key_of(counters, pid, tid);
    if (g_hash_table_size(counters->owners) == MOST_POLLED_THREADS &&
        !g_hash_table_contains(counters->owners, key) &&
        g_hash_table_foreach_remove(counters->owners, is_idle, NULL) == 0)
        return;
    CounterOwner *owner = make_owner(counters, key);
    PolledThread thread = {tid, counters->heirs, from_exec};
    counter_plan_open_polled(&counters->plan, thread, owner->polled);
    owner->since_ns = event_clock_ns();
}

static CounterReading *last_reading(CounterOwner *owner, const CounterReading *now)
{
    for (guint i = 0; i < owner->readings->len; i++) {
        CounterReading *reading = &g_array_index(owner->readings, CounterReading, i);
        if (reading->cpu == now->cpu && reading->period == now->period)
            return reading;
    }
    g_array_append_vals(owner->readings, &(CounterReading){.cpu = now->cpu, .period = now->period},
                        1);
    return &g_array_index(owner->readings, CounterReading, owner->readings->len - 1);
}

/* Leaves the ratios alone where no cycle was counted, or a thread's count has begun again. */
static void advance(Counters *counters, CounterOwner *owner, const CounterReading *now)
{
    CounterReading *last = last_reading(owner, now);
    owner->is_idle = now->values[COUNTER_CYCLES] <= last->values[COUNTER_CYCLES];
    if (!owner->is_idle) {
        double cycles = (double)(now->values[COUNTER_CYCLES] - last->values[COUNTER_CYCLES]);
        for (int i = 0; i < COUNTER_KINDS; i++)
            owner->ratios.per_cycle[i] =
                (double)(MAX(now->values[i], last->values[i]) - last->values[i]) / cycles;
        double scale = now->running_ns > last->running_ns
                           ? (double)(now->enabled_ns - last->enabled_ns) /
                                 (double)(now->running_ns - last->running_ns)
                           : 1;
        owner->ratios.scale = CLAMP(scale, 1, MOST_SCALING);
        counters->latest = owner->ratios;
        counters->counted_cycles += cycles;
    }
    *last = *now;
}

static void poll_owner(G_GNUC_UNUSED void *tid, void *value, void *context)
{
    Counters *counters = context;
    CounterOwner *owner = value;
    CounterReading sum = {0};
    for (guint i = 0; i < owner->polled->len; i += counters->plan.kind_count) {
        struct {
            uint64_t count, values[COUNTER_KINDS];
        } group = {0};
        if (read(g_array_index(owner->polled, int, i), &group, sizeof group) < 0)
            return;
        for (int kind = 0; kind < COUNTER_KINDS; kind++)
            sum.values[kind] += group.values[kind];
    }
    advance(counters, owner, &sum);
}

void counters_poll(Counters *counters)
{
    uint64_t elapsed_ns = event_clock_ns() - counters->poll_ns;
    if (counters->plan.kind_count == 0 || elapsed_ns < SHORTEST_POLL_NS)
        return;
    counters->poll_ns += elapsed_ns;
    /* Between batches, the two sums cover the same time. */
    if (counters->sampled_seconds > 0)
        counters->cycles_per_second = counters->counted_cycles / counters->sampled_seconds;
    double kept = exp(-(double)elapsed_ns / RATE_MEMORY_NS);
    counters->counted_cycles *= kept;
    counters->sampled_seconds *= kept;
    if (counters->plan.is_polled)
        g_hash_table_foreach(counters->owners, poll_owner, counters);
}

/* A sample without a reading takes its owner's last ratios, and one without an owner anyone's. */
static Ratios ratios_of(Counters *counters, const Event *event)
{
    const SampleEvent *sample = &event->sample;
    void *key = key_of(counters, event->pid, event->tid);
    if (sample->counter_count > 0) {
        CounterReading now = {
            event->cpu, sample->period, {0}, sample->enabled_ns, sample->running_ns};
        memcpy(now.values, sample->counters + !counter_plan_samples_cycles(&counters->plan),
               sizeof now.values);
        advance(counters, make_owner(counters, key), &now);
    }
    const CounterOwner *owner = g_hash_table_lookup(counters->owners, key);
    if (!owner && counters->heirs == HEIRS_NONE)
        counters_follow(counters, event->pid, event->tid, false);
    if (!owner || (counters->plan.is_polled && owner->polled->len == 0))
        return counters->latest;
    if (event->time_ns >= owner->since_ns)
        counters->sampled_seconds += sample->seconds;
    return owner->ratios;
}

void counters_apply(Counters *counters, Event *event)
{
    if (counters->plan.kind_count == 0)
        return;
    if (event->kind == EVENT_EXIT && counters->heirs == HEIRS_NONE)
        g_hash_table_remove(counters->owners, key_of(counters, event->pid, event->tid));
    Ratios ratios = event->kind == EVENT_SAMPLE ? ratios_of(counters, event) : (Ratios){0};
    if (ratios.scale == 0)
        return;
    /* A thread's event on one processor is "enabled" on the others too, so its times say nothing
     * of multiplexing. The recorder scales such samples to the time that the threads ran. */
    double scale = counters->plan.sampling.inherit ? 1 : ratios.scale;
    SampleEvent *sample = &event->sample;
    sample->seconds *= scale;
    sample->cycles = counter_plan_samples_cycles(&counters->plan)
                         ? (double)sample->period * scale
                         : sample->seconds * counters->cycles_per_second;
    sample->instructions = sample->cycles * ratios.per_cycle[COUNTER_INSTRUCTIONS];
    sample->cache_misses = sample->cycles * ratios.per_cycle[COUNTER_MISSES];
}
