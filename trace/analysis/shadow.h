/* Shadow memory: who last wrote and read each byte, and when.
 *
 * A cell stands for four bytes until one of them is touched alone, and is then split. */
#pragma once

#include "trace/code/code.h"

enum {
    PAGE_BITS = 12,
    PAGE_BYTES = 1 << PAGE_BITS,
    CELL_BYTES = 4,
    PAGE_CELLS = PAGE_BYTES / CELL_BYTES,
    MAX_LEVELS = 12,
    SHADOW_CAP_BYTES = 256 << 20,
};

/* The clock advances whenever an iteration starts or a loop ends. */
typedef uint32_t Time;
enum { NEVER, BEFORE_WINDOW, WINDOW_START };

/* A mark holds a SiteId, and above it a bit for each level. */
enum {
    SITE_MASK = (1 << SITE_BITS) - 1,
    LEVELS_MASK = ((1 << MAX_LEVELS) - 1) << SITE_BITS,
    HOLDS_SPILL = 1 << (SITE_BITS + MAX_LEVELS),
};
#define IS_SPLIT (UINT32_C(1) << 31)

typedef struct {
    Time write_time, read_time; /* a read counts until the next write */
    uint32_t write_mark;        /* the levels whose carried value this was computed from */
    uint32_t read_mark;         /* the levels at which an earlier iteration read it */
} ShadowCell;

/* When a value is ready, counted from the start of its iteration and from that of its loop. */
typedef struct {
    uint32_t in_iteration, in_loop;
} Ready;

typedef struct {
    uint64_t bytes[PAGE_BYTES / 64];
} PageBits;

typedef struct {
    ShadowCell cells[PAGE_CELLS];
    ShadowCell *bytes; /* for the split cells, or NULL */
    Ready *ready;      /* for each cell, or NULL */
    _Alignas(64) PageBits changed;
} ShadowPage;

/* Finds the bytes of a page that the loop changed before this window. False where it has none. */
typedef bool (*ChangedBytes)(void *context, uint64_t page_number, PageBits *bits);

enum { RECENT_PAGES = 1024 };

typedef struct {
    struct {
        uint64_t number;
        ShadowPage *page;
    } recent[RECENT_PAGES];
    GHashTable *pages;
    GHashTable *renewed; /* the Time of each page that was allocated but has not been touched */
    uint8_t *arena;
    size_t size, capacity; /* what is in use, and the most that may be */
    ChangedBytes changed;
    void *context;
    Screen screen;
} Shadow;

/* NULL where there is no address space for it. */
Shadow *shadow_new(size_t capacity);
void shadow_free(Shadow *shadow);
/* Forgets everything, but keeps the memory. `changed` may be NULL. */
void shadow_reset(Shadow *shadow, ChangedBytes changed, void *context);

ShadowPage *shadow_find_page(Shadow *shadow, uint64_t number);
/* The cells of the four bytes of a page's cell, which is split if it was not. */
ShadowCell *shadow_split(Shadow *shadow, ShadowPage *page, unsigned cell);
void shadow_add_ready(Shadow *shadow, ShadowPage *page);
/* Makes memory new, as if it were written at a time by no instruction. */
void shadow_renew(Shadow *shadow, ByteRange range, Time time);

static inline ShadowPage *shadow_page(Shadow *shadow, uint64_t address)
{
    uint64_t number = address >> PAGE_BITS;
    if (G_LIKELY(shadow->recent[number % RECENT_PAGES].number == number))
        return shadow->recent[number % RECENT_PAGES].page;
    return shadow_find_page(shadow, number);
}

static inline ShadowCell *shadow_cell(Shadow *shadow, uint64_t address)
{
    return &shadow_page(shadow, address)->cells[address % PAGE_BYTES / CELL_BYTES];
}

static inline Ready *shadow_ready(Shadow *shadow, uint64_t address)
{
    ShadowPage *page = shadow_page(shadow, address);
    if (!page->ready)
        shadow_add_ready(shadow, page);
    return &page->ready[address % PAGE_BYTES / CELL_BYTES];
}

static inline bool shadow_is_full(const Shadow *shadow)
{
    return shadow->size >= shadow->capacity;
}

static inline bool page_bit(const PageBits *bits, unsigned byte)
{
    return bits->bytes[byte / 64] >> byte % 64 & 1;
}

static inline void page_set_bits(PageBits *bits, unsigned byte, uint64_t pattern)
{
    bits->bytes[byte / 64] |= pattern << byte % 64;
}
