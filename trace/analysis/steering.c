/* Gathers the bytes that a loop's steering loads (static/loops/steering.h) read during one
 * entry. */
#include "trace/analysis/state.h"
#include "trace/analysis/walk.h"

void trace_walk_note_steering(TraceWalk *walk)
{
    g_clear_pointer(&walk->steering, g_hash_table_unref);
    walk->steering = g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

static void add_range(GHashTable *pages, ByteRange range)
{
    for (uint64_t at = range.address, end = at + range.size, stop; at < end; at = stop) {
        void *number = GSIZE_TO_POINTER(at >> PAGE_BITS);
        PageBits *bits = g_hash_table_lookup(pages, number);
        if (!bits)
            g_hash_table_insert(pages, number, bits = g_new0(PageBits, 1));
        stop = MIN(end, (at | 63) + 1);
        page_set_bits(bits, at % PAGE_BYTES, UINT64_MAX >> (64 - (stop - at)));
    }
}

void steering_add_block(TraceWalk *walk, const uint64_t *record)
{
    const TraceBlock *block = walk->note->block;
    for (const TraceAccess *access = block->accesses;
         access < block->accesses + block->access_count; access++) {
        if (!(walk->note->steering >> access->instruction & 1))
            continue;
        ByteRange ranges[MAX_ACCESS_RANGES];
        for (int i = access_ranges(access, record, ranges); i-- > 0;)
            add_range(walk->steering, ranges[i]);
    }
}

static void add_byte(GArray *ranges, uint64_t address)
{
    ByteRange *last = ranges->len ? &g_array_index(ranges, ByteRange, ranges->len - 1) : NULL;
    if (last && last->address + last->size == address)
        last->size++;
    else
        g_array_append_vals(ranges, &(ByteRange){address, 1}, 1);
}

GArray *trace_walk_take_steering(TraceWalk *walk)
{
    g_autoptr(GHashTable) pages = g_steal_pointer(&walk->steering);
    g_autoptr(GArray) ranges = g_array_new(false, false, sizeof(ByteRange));
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, pages);
    for (void *number, *bits; g_hash_table_iter_next(&iterator, &number, &bits);) {
        uint64_t start = GPOINTER_TO_SIZE(number) << PAGE_BITS;
        const ShadowPage *page = shadow_page(walk->shadow, start);
        for (unsigned byte = 0; byte < PAGE_BYTES; byte++) {
            if (!page_bit(bits, byte))
                continue;
            const ShadowCell *cell = &page->cells[byte / CELL_BYTES];
            cell = cell->write_mark & IS_SPLIT ? &page->bytes[byte] : cell;
            if (cell->write_time >= walk->entry_time[0])
                return NULL;
            add_byte(ranges, start + byte);
        }
    }
    return g_steal_pointer(&ranges);
}
