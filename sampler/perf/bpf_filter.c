/* Loads the BPF program, and turns its counts into events. */
#include "sampler/perf/bpf_filter.h"

#include "sampler/perf/bpf_rules.h"
#include "sampler/perf/perf_event.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

__asm__(".pushsection .rodata\n"
        ".balign 8\n"
        "filter_object: .incbin \"bpf/filter.bpf.o\"\n"
        "filter_object_end:\n"
        ".popsection");
extern const char filter_object[] __attribute__((visibility("hidden")));
extern const char filter_object_end[] __attribute__((visibility("hidden")));

enum {
    BATCH = 64,
    SAME_SAMPLE_NS = 200000, /* the program and the ring read the clock at different moments */
};

typedef struct {
    FilterStack stack;
    FilterCount count;
} CountedStack;

struct BpfFilter {
    struct bpf_object *object;
    int program_fd, counts_fd, outcomes_fd;
    BpfRules *rules;
    GQueue counted_stacks; /* of Tally, oldest first: read from the kernel and not yet delivered */
    GQueue callers;        /* of Tally, for samples that are still in the rings */
    CountedStack *lent;    /* whose callers the event in hand points to */
    uint64_t read_ns;      /* whatever was counted before this has been read */
    uint64_t accounted;    /* counted samples that were read, or reported as lost */
    uint64_t unreported_lost;
    FilterStack stacks[BATCH];
    FilterCount counts[BATCH];
};

static int map_fd(const BpfFilter *filter, const char *name)
{
    return bpf_object__find_map_fd_by_name(filter->object, name);
}

static bool load(BpfFilter *filter, const FilterSettings *settings)
{
    libbpf_set_print(NULL);
    filter->object = bpf_object__open_mem(filter_object, filter_object_end - filter_object, NULL);
    if (!filter->object)
        return false;
    struct bpf_map *constants = bpf_object__find_map_by_name(filter->object, ".rodata");
    return bpf_map__set_initial_value(constants, settings, sizeof *settings) == 0 &&
           bpf_object__load(filter->object) == 0;
}

static void explain_failure(GError **error, int number)
{
    if (number == EPERM)
        g_set_error(error, SAMPLER_ERROR, SAMPLER_ERROR_REFUSED,
                    "the BPF sampler needs root, or CAP_BPF and CAP_PERFMON; use sudo, or "
                    "--sampler perf");
    else
        g_set_error(error, SAMPLER_ERROR, SAMPLER_ERROR_REFUSED,
                    "cannot load the BPF sampler (%s): it needs Linux 5.17 or later, with "
                    "/sys/kernel/btf/vmlinux; use --sampler perf",
                    g_strerror(number));
}

BpfFilter *bpf_filter_new(BpfPassing passing, uint32_t copied_stack_bytes, GError **error)
{
    struct stat namespace = {0};
    stat("/proc/self/ns/pid", &namespace);
    BpfFilter *filter = g_new0(BpfFilter, 1);
    if (!load(filter, &(FilterSettings){namespace.st_ino, passing.first, passing.then_one_in,
                                        copied_stack_bytes})) {
        explain_failure(error, errno);
        bpf_filter_free(filter);
        return NULL;
    }
    filter->program_fd = bpf_program__fd(bpf_object__next_program(filter->object, NULL));
    filter->counts_fd = map_fd(filter, "counts");
    filter->outcomes_fd = map_fd(filter, "outcomes");
    filter->rules = bpf_rules_new(map_fd(filter, "processes"), map_fd(filter, "rules"));
    return filter;
}

void bpf_filter_free(BpfFilter *filter)
{
    if (!filter)
        return;
    bpf_rules_free(filter->rules);
    bpf_object__close(filter->object);
    g_queue_clear_full(&filter->counted_stacks, g_free);
    g_queue_clear_full(&filter->callers, g_free);
    g_free(filter->lent);
    g_free(filter);
}

bool bpf_filter_attach(const BpfFilter *filter, int event_fd)
{
    return ioctl(event_fd, PERF_EVENT_IOC_SET_BPF, filter->program_fd) == 0;
}

uint64_t bpf_filter_outcome(const BpfFilter *filter, FilterOutcome outcome)
{
    uint64_t count = 0;
    bpf_map_lookup_elem(filter->outcomes_fd, &(uint32_t){outcome}, &count);
    return count;
}

static int compare_times(const void *first, const void *second, void *context G_GNUC_UNUSED)
{
    uint64_t a = ((const CountedStack *)first)->count.last_ns,
             b = ((const CountedStack *)second)->count.last_ns;
    return (a > b) - (a < b);
}

/* A sample can be added to an entry just as the entry is taken. The program's own total, which it
 * raises afterwards, shows that. */
static void read_counts(BpfFilter *filter)
{
    filter->read_ns = event_clock_ns();
    uint64_t counted = bpf_filter_outcome(filter, FILTER_COUNTED);
    uint32_t position, *from = NULL;
    for (int status = 0; status == 0; from = &position) {
        uint32_t size = BATCH;
        status = bpf_map_lookup_and_delete_batch(filter->counts_fd, from, &position, filter->stacks,
                                                 filter->counts, &size, NULL);
        for (uint32_t i = 0; i < size && (status == 0 || status == -ENOENT); i++) {
            CountedStack *counted = g_new(CountedStack, 1);
            *counted = (CountedStack){filter->stacks[i], filter->counts[i]};
            g_queue_push_tail(counted->stack.passed_ns ? &filter->callers : &filter->counted_stacks,
                              counted);
            filter->accounted += counted->stack.passed_ns ? 0 : counted->count.samples;
        }
    }
    if (counted > filter->accounted) {
        filter->unreported_lost += counted - filter->accounted;
        filter->accounted = counted;
    }
    g_queue_sort(&filter->counted_stacks, compare_times, NULL);
    g_queue_sort(&filter->callers, compare_times, NULL);
}

static void lend_callers(const FilterStack *stack, SampleEvent *sample)
{
    sample->callers = (const uint64_t *)stack->addresses + 1;
    sample->caller_count = CLAMP(stack->depth, 1, FILTER_STACK_DEPTH) - 1;
}

static Event event_of(const CountedStack *counted)
{
    const FilterStack *stack = &counted->stack;
    Event event = {.kind = EVENT_SAMPLE,
                   .pid = (pid_t)stack->pid,
                   .tid = (pid_t)stack->tid,
                   .cpu = -1,
                   .time_ns = counted->count.last_ns};
    event.sample = (SampleEvent){.ip = stack->addresses[0],
                                 .period = counted->count.periods,
                                 .repeats = counted->count.samples - 1,
                                 .in_kernel = stack->depth == 0};
    lend_callers(stack, &event.sample);
    return event;
}

static bool starts_by(GQueue *counted_stacks, uint64_t time_ns)
{
    const CountedStack *first = g_queue_peek_head(counted_stacks);
    return first && first->count.last_ns <= time_ns;
}

void bpf_filter_flush(BpfFilter *filter, uint64_t time_ns, void (*deliver)(void *, Event *),
                      void *context)
{
    if (time_ns > filter->read_ns)
        read_counts(filter);
    while (starts_by(&filter->counted_stacks, time_ns)) {
        g_autofree CountedStack *counted = g_queue_pop_head(&filter->counted_stacks);
        Event event = event_of(counted);
        deliver(context, &event);
    }
    while (starts_by(&filter->callers, time_ns - SAME_SAMPLE_NS))
        g_free(g_queue_pop_head(&filter->callers));
    if (filter->unreported_lost > 0) {
        Event event = {.kind = EVENT_LOST, .cpu = -1, .time_ns = time_ns};
        event.lost = filter->unreported_lost;
        filter->unreported_lost = 0;
        deliver(context, &event);
    }
}

static void find_callers(BpfFilter *filter, Event *event)
{
    g_clear_pointer(&filter->lent, g_free);
    for (GList *link = filter->callers.head; link; link = link->next) {
        CountedStack *counted = link->data;
        if (counted->stack.passed_ns > event->time_ns + SAME_SAMPLE_NS)
            return;
        if ((pid_t)counted->stack.tid == event->tid &&
            counted->stack.addresses[0] == event->sample.ip) {
            filter->lent = counted;
            g_queue_delete_link(&filter->callers, link);
            lend_callers(&counted->stack, &event->sample);
            return;
        }
    }
}

void bpf_filter_precede(BpfFilter *filter, Event *event, void (*deliver)(void *, Event *),
                        void *context)
{
    bpf_filter_flush(filter, event->time_ns, deliver, context);
    if (event->kind == EVENT_SAMPLE)
        find_callers(filter, event);
    else if (event->kind == EVENT_MAPPING ||
             (event->kind == EVENT_EXIT && event->pid == event->tid))
        bpf_rules_forget(filter->rules, event->pid);
}

void bpf_filter_learn(BpfFilter *filter, const Event *event, const AddressSpace *space,
                      const GArray *frames)
{
    if (event->sample.stack && !event->sample.is_32_bit)
        bpf_rules_learn(filter->rules, event, space, frames);
}
