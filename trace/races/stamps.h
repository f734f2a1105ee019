/* Shadow memory with nothing but the times of each byte's last write and of one read. A cell stands
 * for four bytes until less than that is written in its page. */
#pragma once

#include "trace/snapshot/stop.h"

#include <glib.h>

enum { STAMP_PAGE_BITS = 12, STAMP_PAGE_BYTES = 1 << STAMP_PAGE_BITS, RECENT_STAMP_PAGES = 1024 };
enum { COARSE_SHIFT = 2 };

typedef struct {
    uint32_t write, read;
} StampCell;

typedef struct {
    uint64_t number;
    StampCell *cells;
    unsigned shift; /* from an offset in the page to its cell */
} StampPage;

typedef struct {
    StampPage recent[RECENT_STAMP_PAGES];
    GHashTable *pages;
    size_t bytes;
} Stamps;

void stamps_init(Stamps *stamps);
void stamps_clear(Stamps *stamps);
StampPage *stamps_find_page(Stamps *stamps, uint64_t number);
/* Gives each byte of a page a cell of its own. */
StampPage *stamps_refine(Stamps *stamps, uint64_t number);
void stamps_forget(Stamps *stamps, uint64_t address, uint64_t size);

static inline StampPage *stamps_page(Stamps *stamps, uint64_t address)
{
    uint64_t number = address >> STAMP_PAGE_BITS;
    StampPage *page = &stamps->recent[number % RECENT_STAMP_PAGES];
    return G_LIKELY(page->number == number) ? page : stamps_find_page(stamps, number);
}
