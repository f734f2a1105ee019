/* Breakpoints in a traced process, each with the byte that it replaced. */
#include "trace/snapshot/copy.h"
#include "trace/snapshot/snapshot.h"

#include <unistd.h>

bool copy_poke(const Snapshot *copy, uint64_t address, uint8_t byte)
{
    return pwrite(copy->memory, &byte, 1, (off_t)address) == 1;
}

bool breakpoints_find(const Snapshot *copy, uint64_t address, uint8_t *byte)
{
    void *value;
    if (!g_hash_table_lookup_extended(copy->breakpoints, GSIZE_TO_POINTER(address), NULL, &value))
        return false;
    if (byte)
        *byte = (uint8_t)GPOINTER_TO_SIZE(value);
    return true;
}

void snapshot_set_breakpoints(Snapshot *snapshot, const uint64_t *addresses, size_t count)
{
    g_autoptr(GHashTable) old = g_steal_pointer(&snapshot->breakpoints);
    snapshot->breakpoints = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < count; i++) {
        void *address = GSIZE_TO_POINTER(addresses[i]), *kept;
        uint8_t byte;
        if (g_hash_table_steal_extended(old, address, NULL, &kept))
            g_hash_table_insert(snapshot->breakpoints, address, kept);
        else if (!breakpoints_find(snapshot, addresses[i], NULL) &&
                 pread(snapshot->memory, &byte, 1, (off_t)addresses[i]) == 1 &&
                 copy_poke(snapshot, addresses[i], INT3))
            g_hash_table_insert(snapshot->breakpoints, address, GSIZE_TO_POINTER(byte));
    }
    GHashTableIter dropped;
    g_hash_table_iter_init(&dropped, old);
    for (void *address, *byte; g_hash_table_iter_next(&dropped, &address, &byte);)
        copy_poke(snapshot, GPOINTER_TO_SIZE(address), (uint8_t)GPOINTER_TO_SIZE(byte));
}

void breakpoints_hide(const Snapshot *copy, uint64_t address, uint8_t *bytes, size_t size)
{
    for (uint8_t *at = bytes; (at = memchr(at, INT3, size - (size_t)(at - bytes))); at++)
        breakpoints_find(copy, address + (uint64_t)(at - bytes), at);
}

void breakpoints_inherit(Snapshot *child, const Snapshot *parent)
{
    GHashTableIter breakpoints;
    g_hash_table_iter_init(&breakpoints, parent->breakpoints);
    for (void *address, *byte; g_hash_table_iter_next(&breakpoints, &address, &byte);)
        g_hash_table_insert(child->breakpoints, address, byte);
}

static gboolean lies_within(void *address, G_GNUC_UNUSED void *byte, void *range)
{
    return GPOINTER_TO_SIZE(address) - ((ByteRange *)range)->address < ((ByteRange *)range)->size;
}

void breakpoints_forget(Snapshot *copy, ByteRange range)
{
    if (range.size)
        g_hash_table_foreach_remove(copy->breakpoints, lies_within, &range);
}
