/* Keeps a copy of each page of a file's code, which saves a system call for each block and shows
 * what has changed between two snapshots. Other code, such as a JIT's, is read afresh each time. */
#include "trace/translator/code_pages.h"

#include <stdio.h>
#include <string.h>

enum { CODE_PAGE_BYTES = 4096, WINDOW_BYTES = 384 };

typedef enum { CODE_NONE, CODE_FIXED, CODE_CHANGING } CodeKind;

typedef struct {
    ByteRange range;
    CodeKind kind;
} CodeMapping;

typedef struct {
    uint64_t address;
    CodeKind kind;
    uint8_t bytes[CODE_PAGE_BYTES]; /* zero unless it is fixed */
} CodePage;

struct CodePages {
    GHashTable *by_address;
    GArray *mappings; /* the executable ones; empty where they may be out of date */
    uint8_t window[WINDOW_BYTES];
};

CodePages *code_pages_new(void)
{
    CodePages *pages = g_new0(CodePages, 1);
    pages->by_address = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    pages->mappings = g_array_new(false, false, sizeof(CodeMapping));
    return pages;
}

void code_pages_free(CodePages *pages)
{
    if (!pages)
        return;
    g_hash_table_unref(pages->by_address);
    g_array_unref(pages->mappings);
    g_free(pages);
}

static void read_mappings(CodePages *pages, Snapshot *snapshot)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", snapshot_pid(snapshot));
    g_autofree char *text = NULL;
    g_array_set_size(pages->mappings, 0);
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return;
    char *rest = text;
    for (char *line; (line = strsep(&rest, "\n")) && *line;) {
        uint64_t start = g_ascii_strtoull(line, &line, 16);
        uint64_t end = g_ascii_strtoull(line + 1, &line, 16);
        const char *rights = line + 1;
        bool is_fixed = g_str_has_prefix(rights, "r-xp") && !strstr(line, "/memfd:") &&
                        (strchr(line, '/') || strstr(line, "[vdso]"));
        CodeMapping mapping = {{start, end - start}, is_fixed ? CODE_FIXED : CODE_CHANGING};
        if (rights[2] == 'x')
            g_array_append_val(pages->mappings, mapping);
    }
}

static CodeKind known_kind(const CodePages *pages, uint64_t address)
{
    for (guint index = 0; index < pages->mappings->len; index++) {
        const CodeMapping *mapping = &g_array_index(pages->mappings, CodeMapping, index);
        if (address - mapping->range.address < mapping->range.size)
            return mapping->kind;
    }
    return CODE_NONE;
}

/* Returns whether it has changed. */
static bool load_page(CodePages *pages, Snapshot *snapshot, CodePage *page)
{
    if (known_kind(pages, page->address) == CODE_NONE)
        read_mappings(pages, snapshot);
    CodePage now = {page->address, known_kind(pages, page->address), {0}};
    if (now.kind == CODE_FIXED &&
        snapshot_read(snapshot, now.address, now.bytes, sizeof now.bytes) < sizeof now.bytes)
        now.kind = CODE_NONE;
    bool has_changed =
        now.kind != page->kind || memcmp(now.bytes, page->bytes, sizeof now.bytes) != 0;
    *page = now;
    return has_changed;
}

static const CodePage *page_of(CodePages *pages, Snapshot *snapshot, uint64_t address)
{
    address -= address % CODE_PAGE_BYTES;
    CodePage *page = g_hash_table_lookup(pages->by_address, &address);
    if (!page) {
        page = g_new0(CodePage, 1);
        page->address = address;
        g_hash_table_insert(pages->by_address, &page->address, page);
    }
    if (page->kind == CODE_NONE)
        load_page(pages, snapshot, page);
    return page;
}

CodeSpan code_pages_read(CodePages *pages, Snapshot *snapshot, uint64_t address, bool *may_change)
{
    CodeSpan code = {pages->window, 0, address};
    *may_change = false;
    while (code.size < WINDOW_BYTES) {
        uint64_t next = address + code.size, offset = next % CODE_PAGE_BYTES;
        size_t size = MIN(WINDOW_BYTES - code.size, CODE_PAGE_BYTES - offset);
        const CodePage *page = page_of(pages, snapshot, next);
        if (page->kind == CODE_FIXED)
            memcpy(pages->window + code.size, page->bytes + offset, size);
        else if (page->kind == CODE_NONE ||
                 snapshot_read(snapshot, next, pages->window + code.size, size) < size)
            break;
        *may_change |= page->kind == CODE_CHANGING;
        code.size += size;
    }
    return code;
}

bool code_pages_refresh(CodePages *pages, Snapshot *snapshot, ByteRange range, GArray *changed)
{
    g_array_set_size(pages->mappings, 0);
    bool holds_code = false;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, pages->by_address);
    for (void *value; g_hash_table_iter_next(&iterator, NULL, &value);) {
        CodePage *page = value;
        ByteRange bytes = {page->address, CODE_PAGE_BYTES};
        if (page->kind == CODE_NONE || !byte_ranges_overlap(bytes, range))
            continue;
        holds_code = true;
        if (load_page(pages, snapshot, page))
            g_array_append_val(changed, bytes);
    }
    return holds_code;
}
