#include "fuse/verify/repeats.h"

#include <libdeflate.h>

enum { MOST_ENTRIES = 1 << 16, MOST_RANGES = 1 << 20, FAILURES_IN_A_ROW = 4 };

typedef struct {
    EntrySize size;
    GArray *memory;
    uint32_t checksum;
} KnownEntry;

struct Repeats {
    GHashTable *entries; /* by digest */
    size_t range_count;
    int failures;
};

static void entry_free(void *data)
{
    KnownEntry *entry = data;
    g_clear_pointer(&entry->memory, g_array_unref);
    g_free(entry);
}

Repeats *repeats_new(void)
{
    Repeats repeats = {.entries = g_hash_table_new_full(NULL, NULL, NULL, entry_free)};
    return g_memdup2(&repeats, sizeof repeats);
}

void repeats_free(Repeats *repeats)
{
    g_hash_table_unref(repeats->entries);
    g_free(repeats);
}

static uint32_t checksum_of(const GArray *memory, Snapshot *process)
{
    uint32_t checksum = 0;
    uint8_t page[4096];
    uint64_t loaded = 1;
    for (guint i = 0; memory && i < memory->len; i++) {
        ByteRange range = g_array_index(memory, ByteRange, i);
        for (uint64_t at = range.address, end = at + range.size, stop; at < end; at = stop) {
            uint64_t start = at - at % sizeof page;
            if (start != loaded && snapshot_read(process, start, page, sizeof page) < sizeof page)
                return ~checksum;
            loaded = start;
            stop = MIN(end, start + sizeof page);
            checksum = libdeflate_crc32(checksum, page + (at - start), stop - at);
        }
    }
    return checksum;
}

void repeats_add(Repeats *repeats, uint64_t digest, EntrySize size, GArray *memory,
                 Snapshot *process)
{
    if (g_hash_table_size(repeats->entries) == MOST_ENTRIES || repeats->range_count > MOST_RANGES) {
        g_hash_table_remove_all(repeats->entries);
        repeats->range_count = 0;
    }
    repeats->range_count += memory ? memory->len : 0;
    KnownEntry entry = {size, memory ? g_array_ref(memory) : NULL, checksum_of(memory, process)};
    g_hash_table_insert(repeats->entries, GSIZE_TO_POINTER(digest),
                        g_memdup2(&entry, sizeof entry));
}

EntrySize repeats_find(Repeats *repeats, uint64_t digest, Snapshot *process)
{
    const KnownEntry *entry = g_hash_table_lookup(repeats->entries, GSIZE_TO_POINTER(digest));
    if (!entry)
        return (EntrySize){0};
    bool is_same = checksum_of(entry->memory, process) == entry->checksum;
    repeats->failures = is_same ? 0 : repeats->failures + 1;
    return is_same ? entry->size : (EntrySize){0};
}

bool repeats_are_futile(const Repeats *repeats)
{
    return repeats->failures >= FAILURES_IN_A_ROW;
}

void repeats_add_failure(Repeats *repeats)
{
    repeats->failures++;
}
