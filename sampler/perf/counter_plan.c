/* Finds the richest counter group that the kernel accepts, and opens it. */
#include "sampler/perf/counter_plan.h"

#include "sampler/perf/perf_event.h"

static const uint64_t GROUP_FORMAT =
    PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
static const uint64_t configs[COUNTER_KINDS] = {
    PERF_COUNT_HW_CPU_CYCLES, PERF_COUNT_HW_INSTRUCTIONS, PERF_COUNT_HW_CACHE_MISSES};

/* Misses stand for memory traffic. Intel's generic event counts those of the last level. AMD's
 * counts L2's, which L3 may serve, and leaves out prefetches, which bring most of a stream. */
static int meaningful_kinds(void)
{
    return __builtin_cpu_is("intel") ? COUNTER_KINDS : COUNTER_MISSES;
}

bool counter_plan_samples_cycles(const CounterPlan *plan)
{
    return plan->sampling.type == PERF_TYPE_HARDWARE;
}

void counter_plan_configure(const CounterPlan *plan, struct perf_event_attr *sampling)
{
    if (plan->kind_count > 0 && !plan->is_polled) {
        sampling->sample_type |= PERF_SAMPLE_READ;
        sampling->read_format |= GROUP_FORMAT;
    }
    if (plan->has_branches) {
        sampling->sample_type |= PERF_SAMPLE_BRANCH_STACK;
        sampling->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_ANY;
    }
}

bool counter_plan_join(const CounterPlan *plan, int leader_fd, const struct perf_event_attr *leader,
                       pid_t tid, const Processor *processor, unsigned long flags,
                       GArray *descriptors)
{
    int first = leader->type == PERF_TYPE_HARDWARE ? COUNTER_INSTRUCTIONS : COUNTER_CYCLES;
    int end = leader->read_format & PERF_FORMAT_GROUP ? MIN(plan->kind_count, COUNTER_KINDS) : 0;
    for (int kind = first; kind < end; kind++) {
        struct perf_event_attr member =
            perf_event_attributes(PERF_TYPE_HARDWARE, configs[kind] | processor->pmu_config);
        member.disabled = false; /* it runs when its leader does */
        member.inherit = leader->inherit;
        member.inherit_thread = leader->inherit_thread;
        member.exclude_kernel = leader->exclude_kernel;
        int fd = perf_event_open(&member, tid, processor->cpu, leader_fd, flags);
        if (fd < 0)
            return false;
        g_array_append_val(descriptors, fd);
    }
    return true;
}

static bool is_first_of_its_kind(const GArray *processors, const Processor *processor)
{
    for (const Processor *other = (const void *)processors->data; other < processor; other++)
        if (other->pmu_config == processor->pmu_config)
            return false;
    return true;
}

/* Opens all the groups or none. They count on any processor, or on one of each kind. */
static bool open_for_each_kind(const CounterPlan *plan, const struct perf_event_attr *attr,
                               pid_t tid, bool on_any_processor, GArray *descriptors)
{
    guint before = descriptors->len;
    for (guint i = 0; i < plan->processors->len; i++) {
        const Processor *first = &g_array_index(plan->processors, Processor, i);
        if (!is_first_of_its_kind(plan->processors, first))
            continue;
        Processor processor = {on_any_processor ? -1 : first->cpu, first->pmu_config};
        struct perf_event_attr leader = *attr;
        if (leader.type == PERF_TYPE_HARDWARE)
            leader.config = PERF_COUNT_HW_CPU_CYCLES | processor.pmu_config;
        int fd = perf_event_open(&leader, tid, processor.cpu, -1, 0);
        if (fd >= 0)
            g_array_append_val(descriptors, fd);
        if (fd < 0 || !counter_plan_join(plan, fd, &leader, tid, &processor, 0, descriptors)) {
            g_array_set_size(descriptors, before);
            return false;
        }
    }
    return true;
}

bool counter_plan_can_count_threads_alone(void)
{
    struct perf_event_attr attr = perf_event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attr.inherit = attr.inherit_thread = true;
    return perf_event_is_accepted(&attr);
}

bool counter_plan_open_polled(const CounterPlan *plan, PolledThread thread, GArray *descriptors)
{
    struct perf_event_attr leader =
        perf_event_attributes(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
    leader.inherit = thread.heirs != HEIRS_NONE;
    leader.inherit_thread = thread.heirs == HEIRS_THREADS;
    leader.disabled = leader.enable_on_exec = thread.from_exec;
    leader.exclude_kernel = plan->sampling.exclude_kernel;
    leader.read_format = PERF_FORMAT_GROUP;
    return open_for_each_kind(plan, &leader, thread.tid, true, descriptors);
}

static bool is_accepted(const CounterPlan *plan)
{
    g_autoptr(GArray) descriptors = perf_event_descriptors_new();
    struct perf_event_attr leader = plan->sampling;
    counter_plan_configure(plan, &leader);
    return plan->is_polled
               ? counter_plan_open_polled(plan, (PolledThread){0, HEIRS_NONE, true}, descriptors)
               : open_for_each_kind(plan, &leader, 0, false, descriptors);
}

CounterPlan counter_plan_choose(const struct perf_event_attr *sampling, const GArray *processors,
                                int most_members)
{
    CounterPlan plan = {.sampling = *sampling, .processors = processors, .has_branches = true};
    bool samples_cycles = counter_plan_samples_cycles(&plan);
    plan.has_branches = samples_cycles && is_accepted(&plan);
    for (plan.kind_count = meaningful_kinds(); plan.kind_count > COUNTER_INSTRUCTIONS;
         plan.kind_count--) {
        /* A clock stands still while its group waits for counters, and a thread's events do not
         * tell for how long. */
        bool may_join =
            !sampling->inherit || (samples_cycles && plan.kind_count - 1 <= most_members);
        plan.is_polled = false;
        if (may_join && is_accepted(&plan))
            return plan;
        plan.is_polled = sampling->inherit;
        if (plan.is_polled && is_accepted(&plan))
            return plan;
    }
    plan.kind_count = 0;
    plan.is_polled = false;
    return plan;
}
