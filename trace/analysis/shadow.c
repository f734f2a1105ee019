#include "trace/analysis/shadow.h"

#include <string.h>
#include <sys/mman.h>

/* The cap is checked between accesses, each of which may add a page with all its parts. */
enum { SLACK_BYTES = 4 << 20 };

Shadow *shadow_new(size_t capacity)
{
    void *arena = mmap(NULL, capacity + SLACK_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (arena == MAP_FAILED)
        return NULL;
    madvise(arena, capacity + SLACK_BYTES, MADV_HUGEPAGE);
    Shadow *shadow = g_new0(Shadow, 1);
    shadow->arena = arena;
    shadow->capacity = capacity;
    shadow->pages = g_hash_table_new(NULL, NULL);
    shadow->renewed = g_hash_table_new(NULL, NULL);
    shadow_reset(shadow, NULL, NULL);
    return shadow;
}

void shadow_free(Shadow *shadow)
{
    if (!shadow)
        return;
    g_hash_table_unref(shadow->pages);
    g_hash_table_unref(shadow->renewed);
    munmap(shadow->arena, shadow->capacity + SLACK_BYTES);
    g_free(shadow);
}

void shadow_reset(Shadow *shadow, ChangedBytes changed, void *context)
{
    g_hash_table_remove_all(shadow->pages);
    g_hash_table_remove_all(shadow->renewed);
    for (int i = 0; i < RECENT_PAGES; i++)
        shadow->recent[i].number = UINT64_MAX;
    shadow->size = 0;
    shadow->changed = changed;
    shadow->context = context;
}

static void *take(Shadow *shadow, size_t bytes)
{
    shadow->size += bytes;
    return shadow->arena + shadow->size - bytes;
}

static ShadowPage *add_page(Shadow *shadow, uint64_t number)
{
    ShadowPage *page = memset(take(shadow, sizeof *page), 0, sizeof *page);
    g_hash_table_insert(shadow->pages, GSIZE_TO_POINTER(number), page);

    Time renewed = GPOINTER_TO_UINT(g_hash_table_lookup(shadow->renewed, GSIZE_TO_POINTER(number)));
    for (int i = 0; renewed && i < PAGE_CELLS; i++)
        page->cells[i].write_time = renewed;
    if (renewed || !shadow->changed || !shadow->changed(shadow->context, number, &page->changed))
        return page;
    for (unsigned byte = 0; byte < PAGE_BYTES; byte += CELL_BYTES)
        if (page->changed.bytes[byte / 64] >> byte % 64 & ((1 << CELL_BYTES) - 1))
            page->cells[byte / CELL_BYTES].write_time = BEFORE_WINDOW;
    return page;
}

ShadowPage *shadow_find_page(Shadow *shadow, uint64_t number)
{
    ShadowPage *page = g_hash_table_lookup(shadow->pages, GSIZE_TO_POINTER(number));
    if (!page)
        page = add_page(shadow, number);
    shadow->recent[number % RECENT_PAGES].number = number;
    return shadow->recent[number % RECENT_PAGES].page = page;
}

ShadowCell *shadow_split(Shadow *shadow, ShadowPage *page, unsigned cell)
{
    if (!page->bytes)
        page->bytes = take(shadow, PAGE_BYTES * sizeof(ShadowCell));
    ShadowCell *whole = &page->cells[cell], *bytes = &page->bytes[cell * CELL_BYTES];
    if (whole->write_mark & IS_SPLIT)
        return bytes;
    for (unsigned i = 0; i < CELL_BYTES; i++) {
        bytes[i] = *whole;
        if (whole->write_time == BEFORE_WINDOW && !page_bit(&page->changed, cell * CELL_BYTES + i))
            bytes[i].write_time = NEVER;
    }
    *whole = (ShadowCell){.write_mark = IS_SPLIT};
    return bytes;
}

void shadow_add_ready(Shadow *shadow, ShadowPage *page)
{
    const size_t bytes = PAGE_CELLS * sizeof(Ready);
    page->ready = memset(take(shadow, bytes), 0, bytes);
}

void shadow_renew(Shadow *shadow, ByteRange range, Time time)
{
    /* Nothing that a window could touch is larger; a reservation of address space may be. */
    const uint64_t most_bytes = UINT64_C(1) << 30;
    uint64_t end = range.address + MIN(range.size, most_bytes);
    screen_expel(&shadow->screen, range);
    for (uint64_t at = range.address, stop; at < end && !shadow_is_full(shadow); at = stop) {
        void *number = GSIZE_TO_POINTER(at >> PAGE_BITS);
        stop = MIN(end, (at | (PAGE_BYTES - 1)) + 1);
        if (stop - at == PAGE_BYTES && !g_hash_table_contains(shadow->pages, number)) {
            g_hash_table_insert(shadow->renewed, number, GUINT_TO_POINTER(time));
            continue;
        }
        ShadowPage *page = shadow_page(shadow, at);
        unsigned first = at % PAGE_BYTES / CELL_BYTES, last = (stop - 1) % PAGE_BYTES / CELL_BYTES;
        for (unsigned i = first; i <= last; i++)
            page->cells[i] = (ShadowCell){.write_time = time};
        if (page->ready)
            memset(&page->ready[first], 0, (last - first + 1) * sizeof(Ready));
    }
}
