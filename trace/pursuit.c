#include "trace/pursuit.h"

#include <string.h>

Pursuit *pursuit_new(const Watch *watch, const OpenEntry *entry, Snapshot *snapshot)
{
    Pursuit pursuit = {.watch = watch,
                       .frame = entry->frame,
                       .base = snapshot_freeze(snapshot),
                       .is_from_start = entry->is_from_start};
    return pursuit.base ? g_memdup2(&pursuit, sizeof pursuit) : NULL;
}

void pursuit_free(Pursuit *pursuit)
{
    snapshot_free(pursuit->base);
    snapshot_free(pursuit->present);
    g_clear_pointer(&pursuit->inputs, g_array_unref);
    g_free(pursuit);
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

bool pursuit_changes(void *context, uint64_t page_number, PageBits *bits)
{
    const Pursuit *pursuit = context;
    return compare_page(pursuit->base, pursuit->present, page_number, bits);
}

Conflict *pursuit_overwritten_input(Pursuit *pursuit, Snapshot *now)
{
    for (guint i = 0; pursuit->inputs && i < pursuit->inputs->len; i++) {
        const PageReads *reads = &g_array_index(pursuit->inputs, PageReads, i);
        PageBits changed = {0};
        if (!compare_page(pursuit->base, now, reads->page_number, &changed))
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
                                 .frame = pursuit->frame,
                                 .count = 1,
                                 .iterations = 1};
            return g_memdup2(&conflict, sizeof conflict);
        }
    }
    return NULL;
}

double pursuit_estimate_trips(const Pursuit *pursuit)
{
    const double usual_instructions_per_cycle = 2.5;
    if (!pursuit->is_from_start || pursuit->iterations == 0)
        return 0;
    double native = pursuit->native_seconds * latencies_of_host()->cycles_per_second *
                    usual_instructions_per_cycle;
    return (double)pursuit->iterations * (1 + native / (double)pursuit->instructions);
}
