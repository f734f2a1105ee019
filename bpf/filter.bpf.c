/* Runs on each sample of a perf event. It unwinds the stack by rules that user space has taught it
 * and counts the sample under that stack; or it lets the sample through to the event's ring, with
 * its registers and stack. Whatever it cannot count it lets through, so it loses nothing. */
#include "bpf/filter.h"

#include <asm/ptrace.h>
#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

char licence[] SEC("license") = "Dual MIT/GPL";

/* The kernel's fields that are read here. libbpf finds their offsets when it loads the program. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct ns_common {
    unsigned int inum;
};
struct pid_namespace {
    struct ns_common ns;
};
struct upid {
    int nr;
    struct pid_namespace *ns;
};
struct pid {
    unsigned int level;
    struct upid numbers[1];
};
struct mm_struct {
    unsigned long exec_vm;
};
struct task_struct {
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct mm_struct *mm;
    __u64 start_time;
    __u64 self_exec_id;
};
#pragma clang attribute pop

enum { SWALLOW, LET_THROUGH };
enum { NAMESPACE_DEPTH = 32, USER_MODE = 3, PLACE_BYTES = 64 };

const volatile FilterSettings settings;

#define MAP(name, kind, key_type, value_type, entries, flags) \
    struct {                                                  \
        __uint(type, kind);                                   \
        __type(key, key_type);                                \
        __type(value, value_type);                            \
        __uint(max_entries, entries);                         \
        __uint(map_flags, flags);                             \
    } name SEC(".maps")

MAP(processes, BPF_MAP_TYPE_LRU_HASH, __u32, FilterProcess, 1024, 0);
MAP(rules, BPF_MAP_TYPE_LPM_TRIE, FilterRuleKey, FilterRule, FILTER_RULES, BPF_F_NO_PREALLOC);
MAP(counts, BPF_MAP_TYPE_HASH, FilterStack, FilterCount, FILTER_STACKS, 0);
MAP(visits, BPF_MAP_TYPE_LRU_HASH, __u64, __u32, 8192, 0);
MAP(outcomes, BPF_MAP_TYPE_ARRAY, __u32, __u64, FILTER_OUTCOMES, 0);

/* Too large for a BPF stack. */
typedef struct {
    FilterStack stack;
    FilterProcess empty_process;
} Scratch;
MAP(scratches, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, Scratch, 1, 0);

typedef struct {
    FilterProcess *process;
    FilterStack *stack;
    __u64 ip, stack_pointer, frame_pointer;
    __u64 place; /* a hash of the callers and the neighbourhood of the instruction */
    bool is_complete;
} Walk;

/* A loop that compares with this afresh cannot be made to count down from it. The verifier would
 * follow such a count through every value that it may have, and give up. */
#define REREAD(bound) (*(const volatile __typeof__(bound) *)&(bound))

/* A task's id as user space knows it; 0 for a task outside its namespace. */
static __u32 visible_id(struct task_struct *task)
{
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    __u32 level = BPF_CORE_READ(pid, level);
    struct upid *number = (void *)pid + bpf_core_field_offset(pid->numbers);
    for (__u32 i = 0; i < NAMESPACE_DEPTH && i <= REREAD(level); i++, number++)
        if (BPF_CORE_READ(number, ns, ns.inum) == settings.pid_namespace)
            return BPF_CORE_READ(number, nr);
    return 0;
}

/* NULL for a new address space, of which user space can have told us nothing yet. */
static FilterProcess *known_process(struct task_struct *task, Scratch *scratch)
{
    FilterIdentity now = {
        .start_time = BPF_CORE_READ(task, group_leader, start_time),
        .exec_count = BPF_CORE_READ(task, self_exec_id),
        .code_pages = BPF_CORE_READ(task, mm, exec_vm),
    };
    FilterProcess *process = bpf_map_lookup_elem(&processes, &scratch->stack.pid);
    if (process && process->identity.start_time == now.start_time &&
        process->identity.exec_count == now.exec_count &&
        process->identity.code_pages == now.code_pages)
        return process;
    scratch->empty_process.identity = now;
    scratch->empty_process.since_ns = bpf_ktime_get_ns();
    bpf_map_update_elem(&processes, &scratch->stack.pid, &scratch->empty_process, BPF_ANY);
    return NULL;
}

static const FilterRule *rule_at(const FilterProcess *process, __u64 address)
{
    for (__u32 i = 0; i < FILTER_MAPPINGS && i < REREAD(process->mapping_count); i++) {
        const FilterMapping *mapping = &process->mappings[i];
        if (address - mapping->start >= mapping->length)
            continue;
        FilterRuleKey key = {
            .prefix_bits = FILTER_RULE_KEY_BITS,
            .image = bpf_htonl(mapping->image),
            .address = bpf_htonl((__u32)(address - mapping->bias)),
        };
        return bpf_map_lookup_elem(&rules, &key);
    }
    return NULL;
}

static bool read_word(__u64 address, __u64 *word)
{
    return bpf_probe_read_user(word, sizeof *word, (const void *)address) == 0;
}

/* Notes one frame and moves to its caller. Returns 1 to stop, as bpf_loop() asks. */
static long step(__u32 depth, void *context)
{
    Walk *walk = context;
    if (depth >= FILTER_STACK_DEPTH)
        return 1;
    walk->stack->addresses[depth] = walk->ip;
    walk->stack->depth = depth + 1;
    walk->place = (walk->place + (depth ? walk->ip : walk->ip / PLACE_BYTES)) * 0x9e3779b97f4a7c15;

    /* A call may be the last instruction of its function. */
    __u64 address = depth ? walk->ip - 1 : walk->ip;
    const FilterRule *rule = rule_at(walk->process, address);
    if (!rule) {
        walk->process->wanted_address = address;
        return 1;
    }
    walk->is_complete = rule->base == FILTER_BASE_OUTERMOST;
    if (rule->base != FILTER_BASE_STACK_POINTER && rule->base != FILTER_BASE_FRAME_POINTER)
        return 1;

    __u64 cfa = rule->base == FILTER_BASE_STACK_POINTER ? walk->stack_pointer : walk->frame_pointer;
    cfa += rule->cfa_offset;
    __u64 return_address, frame_pointer = walk->frame_pointer;
    if (cfa <= walk->stack_pointer || !read_word(cfa - sizeof(__u64), &return_address))
        return 1;
    if (rule->frame_pointer_offset && !read_word(cfa + rule->frame_pointer_offset, &frame_pointer))
        return 1;
    walk->ip = return_address;
    walk->stack_pointer = cfa;
    walk->frame_pointer = frame_pointer;
    return 0;
}

/* Every place gives its first samples, and then a random share, so that a conflict which shows
 * late or seldom can still be seen. */
static bool values_are_wanted(__u64 place)
{
    __u32 first = 1, *visited = bpf_map_lookup_elem(&visits, &place);
    if (!visited) {
        bpf_map_update_elem(&visits, &place, &first, BPF_NOEXIST);
        return true;
    }
    if (*visited >= settings.first_passed)
        return bpf_get_prandom_u32() % settings.passed_one_in == 0;
    ++*visited;
    return true;
}

static FilterOutcome count(const FilterStack *stack, __u64 period)
{
    __u64 now = bpf_ktime_get_ns();
    FilterCount *sum = bpf_map_lookup_elem(&counts, stack);
    if (!sum) {
        FilterCount first = {.samples = 1, .periods = period, .last_ns = now};
        return bpf_map_update_elem(&counts, stack, &first, BPF_NOEXIST) ? FILTER_PASSED_FULL
                                                                        : FILTER_COUNTED;
    }
    /* The key names a thread, which is on one processor at a time. */
    sum->samples++;
    sum->periods += period;
    sum->last_ns = now;
    return FILTER_COUNTED;
}

static FilterOutcome classify(struct bpf_perf_event_data *sample, Scratch *scratch)
{
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    FilterStack *stack = &scratch->stack;
    __builtin_memset(stack, 0, sizeof *stack);
    stack->pid = visible_id(BPF_CORE_READ(task, group_leader));
    stack->tid = visible_id(task);
    if ((sample->regs.cs & USER_MODE) != USER_MODE)
        return count(stack, sample->sample_period);

    Walk walk = {
        .process = known_process(task, scratch),
        .stack = stack,
        .ip = sample->regs.rip,
        .stack_pointer = sample->regs.rsp,
        .frame_pointer = sample->regs.rbp,
    };
    if (!walk.process)
        return FILTER_PASSED_UNLEARNED;
    bpf_loop(FILTER_STACK_DEPTH, step, &walk, 0);
    if (!walk.is_complete)
        return FILTER_PASSED_UNLEARNED;
    if (!values_are_wanted(walk.place))
        return count(stack, sample->sample_period);
    if (walk.stack_pointer - sample->regs.rsp > settings.copied_stack_bytes) {
        stack->passed_ns = bpf_ktime_get_ns();
        count(stack, 0);
    }
    return FILTER_PASSED_FOR_VALUES;
}

SEC("perf_event")
int filter_sample(struct bpf_perf_event_data *sample)
{
    __u32 zero = 0;
    Scratch *scratch = bpf_map_lookup_elem(&scratches, &zero);
    if (!scratch)
        return LET_THROUGH;
    __u32 outcome = classify(sample, scratch);
    __u64 *total = bpf_map_lookup_elem(&outcomes, &outcome);
    if (total)
        __sync_fetch_and_add(total, 1);
    return outcome == FILTER_COUNTED ? SWALLOW : LET_THROUGH;
}
