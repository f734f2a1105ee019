/* Writes mappings and unwind rules into the BPF program's maps. */
#include "sampler/perf/bpf_rules.h"

#include "bpf/filter.h"
#include "sampler/unwind/stack.h"

#include <bpf/bpf.h>

struct BpfRules {
    int processes_fd, rules_fd;
    GHashTable *image_numbers; /* Binary -> its number in the kernel's maps */
    GHashTable *addresses;     /* a set: the image numbers and addresses that need no more rules */
    GHashTable *pids;          /* the set of processes that were given mappings */
};

BpfRules *bpf_rules_new(int processes_fd, int rules_fd)
{
    BpfRules *rules = g_new(BpfRules, 1);
    *rules = (BpfRules){processes_fd, rules_fd, g_hash_table_new(NULL, NULL),
                        g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)};
    return rules;
}

void bpf_rules_free(BpfRules *rules)
{
    if (!rules)
        return;
    g_hash_table_unref(rules->image_numbers);
    g_hash_table_unref(rules->addresses);
    g_hash_table_unref(rules->pids);
    g_free(rules);
}

static uint32_t image_number(BpfRules *rules, Binary *binary)
{
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(rules->image_numbers, binary));
    if (number == 0) {
        number = g_hash_table_size(rules->image_numbers) + 1;
        g_hash_table_insert(rules->image_numbers, binary, GUINT_TO_POINTER(number));
    }
    return number;
}

static bool is_saved_in_frame(const CfiRule *rule)
{
    return rule->kind == CFI_RULE_LOAD && rule->base == CFI_BASE_CFA && rule->addend == 0 &&
           rule->offset != 0;
}

static FilterRule rule_of(const CfiCompactRow *row)
{
    if (row->program_counter.kind == CFI_RULE_UNDEFINED)
        return (FilterRule){.base = FILTER_BASE_OUTERMOST};
    bool saves_frame_pointer = is_saved_in_frame(&row->frame_pointer);
    bool is_plain = !row->is_signal_frame && row->cfa.kind == CFI_RULE_VALUE &&
                    (row->cfa.base == CFI_STACK_POINTER || row->cfa.base == CFI_FRAME_POINTER) &&
                    is_saved_in_frame(&row->program_counter) &&
                    row->program_counter.offset == -(int)sizeof(uint64_t) &&
                    (saves_frame_pointer || row->frame_pointer.kind == CFI_RULE_SAME);
    if (!is_plain)
        return (FilterRule){.base = FILTER_BASE_UNSUPPORTED};
    return (FilterRule){
        .base = row->cfa.base == CFI_STACK_POINTER ? FILTER_BASE_STACK_POINTER
                                                   : FILTER_BASE_FRAME_POINTER,
        .cfa_offset = row->cfa.offset,
        .frame_pointer_offset = saves_frame_pointer ? row->frame_pointer.offset : 0,
    };
}

/* Asking the kernel is cheaper than running the CFI of a large function. */
static bool has_rule(const BpfRules *rules, uint32_t image, uint32_t address)
{
    FilterRuleKey key = {FILTER_RULE_KEY_BITS, GUINT32_TO_BE(image), GUINT32_TO_BE(address)};
    FilterRule rule;
    return bpf_map_lookup_elem(rules->rules_fd, &key, &rule) == 0;
}

/* A trie holds aligned blocks, so this gives the largest one within the row that holds the address.
 * Where the trie is full, the samples there go on reaching user space. */
static void teach_rule(BpfRules *rules, Binary *binary, uint32_t image, uint64_t address)
{
    if (g_hash_table_size(rules->addresses) == FILTER_RULES)
        g_hash_table_remove_all(rules->addresses);
    CfiCompactRow row;
    uint64_t end;
    if (address > UINT32_MAX ||
        !g_hash_table_add(rules->addresses, GSIZE_TO_POINTER((uint64_t)image << 32 | address)) ||
        has_rule(rules, image, (uint32_t)address) ||
        !cfi_compact_row_at(binary, address, &row, &end))
        return;
    int bits = 31;
    while (bits > 0 &&
           (address >> bits << bits < row.address || ((address >> bits) + 1) << bits > end))
        bits--;
    FilterRuleKey key = {FILTER_RULE_KEY_BITS - bits, GUINT32_TO_BE(image),
                         GUINT32_TO_BE((uint32_t)(address >> bits << bits))};
    FilterRule rule = rule_of(&row);
    bpf_map_update_elem(rules->rules_fd, &key, &rule, BPF_ANY);
}

/* Returns whether it added a mapping to `process`. */
static bool teach_address(BpfRules *rules, FilterProcess *process, const AddressSpace *space,
                          uint64_t address)
{
    const Mapping *mapping = address_space_find(space, address);
    if (!mapping || !mapping->image || !mapping->image->binary || mapping->is_unconfirmed)
        return false;
    uint32_t image = image_number(rules, mapping->image->binary);
    teach_rule(rules, mapping->image->binary, image, address - mapping->bias);
    if (process->mapping_count >= FILTER_MAPPINGS)
        return false;
    for (uint64_t i = 0; i < process->mapping_count; i++)
        if (process->mappings[i].start == mapping->start)
            return false;
    process->mappings[process->mapping_count++] = (FilterMapping){
        mapping->start, mapping->end - mapping->start, mapping->bias, .image = image};
    return true;
}

void bpf_rules_learn(BpfRules *rules, const Event *event, const AddressSpace *space,
                     const GArray *frames)
{
    /* An entry that is younger than the sample may be of a later program. If it changes after this
     * read, the identity written back below is stale, and the kernel empties the entry again. */
    FilterProcess process;
    if (bpf_map_lookup_elem(rules->processes_fd, &event->pid, &process) != 0 ||
        process.since_ns > event->time_ns)
        return;
    bool has_changed = teach_address(rules, &process, space, process.wanted_address);
    for (guint i = 0; i < frames->len; i++)
        has_changed |=
            teach_address(rules, &process, space, g_array_index(frames, UnwoundFrame, i).address);
    if (has_changed &&
        bpf_map_update_elem(rules->processes_fd, &event->pid, &process, BPF_EXIST) == 0)
        g_hash_table_add(rules->pids, GINT_TO_POINTER(event->pid));
}

void bpf_rules_forget(BpfRules *rules, pid_t pid)
{
    if (g_hash_table_remove(rules->pids, GINT_TO_POINTER(pid)))
        bpf_map_delete_elem(rules->processes_fd, &pid);
}
