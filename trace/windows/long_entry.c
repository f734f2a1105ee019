#include "trace/windows/long_entry.h"

#include <string.h>

#include "static/ir/host_latency.h"

LongEntry *long_entry_new(const Watch *watch, const OpenEntry *entry, Snapshot *snapshot)
{
    LongEntry long_entry = {.watch = watch,
                            .frame = entry->frame,
                            .base = snapshot_freeze(snapshot),
                            .is_from_start = entry->is_from_start};
    return long_entry.base ? g_memdup2(&long_entry, sizeof long_entry) : NULL;
}

void long_entry_free(LongEntry *long_entry)
{
    snapshot_free(long_entry->base);
    snapshot_free(long_entry->present);
    g_clear_pointer(&long_entry->inputs, g_array_unref);
    g_free(long_entry);
}

static bool compare_page(Snapshot *earlier, Snapshot *later, uint64_t number, PageBits *bits)
{
    uint8_t before[PAGE_BYTES], after[PAGE_BYTES];
    if (snapshot_read(later, number << PAGE_BITS, after, PAGE_BYTES) != PAGE_BYTES)
        return false;
    if (snapshot_read(earlier, number << PAGE_BITS, before, PAGE_BYTES) != PAGE_BYTES)
        memset(before, 0, sizeof before);
    if (memcmp(before, after, PAGE_BYTES) == 0)
        return false;
    for (unsigned byte = 0; byte < PAGE_BYTES; byte++)
        page_set_bits(bits, byte, before[byte] != after[byte]);
    return true;
}

bool long_entry_changes(void *context, uint64_t page_number, PageBits *bits)
{
    const LongEntry *long_entry = context;
    return compare_page(long_entry->base, long_entry->present, page_number, bits);
}

Conflict *long_entry_overwritten_input(LongEntry *long_entry, Snapshot *now)
{
    for (guint i = 0; long_entry->inputs && i < long_entry->inputs->len; i++) {
        const PageReads *reads = &g_array_index(long_entry->inputs, PageReads, i);
        PageBits changed = {0};
        if (!compare_page(long_entry->base, now, reads->page_number, &changed))
            continue;
        for (size_t word = 0; word < G_N_ELEMENTS(changed.bytes); word++) {
            uint64_t both = changed.bytes[word] & reads->bytes.bytes[word];
            if (!both)
                continue;
            uint64_t address =
                (reads->page_number << PAGE_BITS) + word * 64 + __builtin_ctzll(both);
            Conflict conflict = {.kind = DEPENDENCE_ANTI,
                                 .source = reads->reader,
                                 .location = NO_REGISTER,
                                 .address = address,
                                 .lowest = address,
                                 .highest = address,
                                 .frame = long_entry->frame,
                                 .count = 1,
                                 .iterations = 1};
            return g_memdup2(&conflict, sizeof conflict);
        }
    }
    return NULL;
}

double long_entry_estimate_trips(const LongEntry *long_entry)
{
    const double usual_instructions_per_cycle = 2.5;
    if (!long_entry->is_from_start || long_entry->iterations == 0)
        return 0;
    double native = long_entry->native_seconds * latencies_of_host()->cycles_per_second *
                    usual_instructions_per_cycle;
    return (double)long_entry->iterations * (1 + native / (double)long_entry->instructions);
}
