#include "trace/races/stamps.h"

#include <string.h>

static void page_free(void *page)
{
    g_free(((StampPage *)page)->cells);
    g_free(page);
}

void stamps_init(Stamps *stamps)
{
    stamps->pages = g_hash_table_new_full(NULL, NULL, NULL, page_free);
    stamps->bytes = 0;
    for (int i = 0; i < RECENT_STAMP_PAGES; i++)
        stamps->recent[i].number = UINT64_MAX;
}

void stamps_clear(Stamps *stamps)
{
    g_hash_table_unref(stamps->pages);
}

static StampCell *new_cells(Stamps *stamps, unsigned shift)
{
    stamps->bytes += (STAMP_PAGE_BYTES >> shift) * sizeof(StampCell);
    return g_new0(StampCell, STAMP_PAGE_BYTES >> shift);
}

StampPage *stamps_find_page(Stamps *stamps, uint64_t number)
{
    StampPage *page = g_hash_table_lookup(stamps->pages, GSIZE_TO_POINTER(number));
    if (!page) {
        page = g_new(StampPage, 1);
        *page = (StampPage){number, new_cells(stamps, COARSE_SHIFT), COARSE_SHIFT};
        g_hash_table_insert(stamps->pages, GSIZE_TO_POINTER(number), page);
    }
    stamps->recent[number % RECENT_STAMP_PAGES] = *page;
    return &stamps->recent[number % RECENT_STAMP_PAGES];
}

StampPage *stamps_refine(Stamps *stamps, uint64_t number)
{
    StampPage *page = g_hash_table_lookup(stamps->pages, GSIZE_TO_POINTER(number));
    StampCell *fine = new_cells(stamps, 0);
    for (unsigned byte = 0; byte < STAMP_PAGE_BYTES; byte++)
        fine[byte] = page->cells[byte >> page->shift];
    stamps->bytes -= (STAMP_PAGE_BYTES >> page->shift) * sizeof(StampCell);
    g_free(page->cells);
    *page = (StampPage){number, fine, 0};
    return stamps_find_page(stamps, number);
}

static void forget_in(const StampPage *page, uint64_t address, uint64_t end)
{
    uint64_t base = page->number << STAMP_PAGE_BITS;
    if (end <= base || address >= base + STAMP_PAGE_BYTES)
        return;
    uint64_t first = (MAX(address, base) - base) >> page->shift;
    uint64_t last = (MIN(end - base, STAMP_PAGE_BYTES) - 1) >> page->shift;
    memset(&page->cells[first], 0, (last - first + 1) * sizeof(StampCell));
}

/* A mapping may be far larger than all that was ever touched. */
void stamps_forget(Stamps *stamps, uint64_t address, uint64_t size)
{
    uint64_t end = address + size;
    if (size >> STAMP_PAGE_BITS > g_hash_table_size(stamps->pages)) {
        GHashTableIter pages;
        g_hash_table_iter_init(&pages, stamps->pages);
        for (void *page; g_hash_table_iter_next(&pages, NULL, &page);)
            forget_in(page, address, end);
        return;
    }
    for (uint64_t at = address; at < end; at = (at | (STAMP_PAGE_BYTES - 1)) + 1) {
        const StampPage *page =
            g_hash_table_lookup(stamps->pages, GSIZE_TO_POINTER(at >> STAMP_PAGE_BITS));
        if (page)
            forget_in(page, address, end);
    }
}
