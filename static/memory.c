#include "static/memory.h"

#include <string.h>

enum { PAGE_BYTES = 4096, MAX_PAGES = 4096, MAX_KEPT_PAGES = 16 };

void memory_clear(Memory *memory)
{
    g_clear_pointer(&memory->pages, g_hash_table_unref);
    memset(memory->recent, 0, sizeof memory->recent);
}

GHashTable *memory_keep_pages(const Memory *memory)
{
    return memory->pages && g_hash_table_size(memory->pages) <= MAX_KEPT_PAGES
               ? g_hash_table_ref(memory->pages)
               : NULL;
}

static bool can_change(const Memory *memory, uint64_t address)
{
    const LoadedImage *image = memory_image_at(memory, address);
    return !image || !binary_is_read_only(image->binary, address - image->bias);
}

/* NULL for a page that cannot be read, which is remembered too. */
static const uint8_t *page_of(Memory *memory, uint64_t number)
{
    size_t slot = (number ^ number >> 4) % G_N_ELEMENTS(memory->recent);
    if (memory->recent[slot].number == number)
        return memory->recent[slot].bytes;
    if (memory->pages && g_hash_table_size(memory->pages) >= MAX_PAGES)
        memory_clear(memory);
    if (!memory->pages)
        memory->pages = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    gpointer bytes = memory->earlier_pages
                         ? g_hash_table_lookup(memory->earlier_pages, GSIZE_TO_POINTER(number))
                         : NULL;
    if (!bytes && memory->reader &&
        !g_hash_table_lookup_extended(memory->pages, GSIZE_TO_POINTER(number), NULL, &bytes)) {
        bytes = g_malloc(PAGE_BYTES);
        if (memory->reader(memory->source, number * PAGE_BYTES, bytes, PAGE_BYTES) != PAGE_BYTES)
            g_clear_pointer(&bytes, g_free);
        else if (can_change(memory, number * PAGE_BYTES) ||
                 can_change(memory, (number + 1) * PAGE_BYTES - 1))
            memory->read_ns = (uint64_t)g_get_monotonic_time() * 1000;
        g_hash_table_insert(memory->pages, GSIZE_TO_POINTER(number), bytes);
    }
    memory->recent[slot].number = number;
    return memory->recent[slot].bytes = bytes;
}

bool memory_read_stack(const Memory *memory, uint64_t address, int size, uint64_t *bits)
{
    uint64_t offset = address - memory->stack_address;
    if (offset >= memory->stack_size || memory->stack_size - offset < (size_t)size)
        return false;
    *bits = 0;
    memcpy(bits, memory->stack + offset, size);
    return true;
}

bool memory_read(Memory *memory, uint64_t address, int size, uint64_t *bits)
{
    if (memory_read_stack(memory, address, size, bits))
        return true;
    *bits = 0;
    for (size_t done = 0; done < (size_t)size;) {
        const uint8_t *page = page_of(memory, (address + done) / PAGE_BYTES);
        size_t offset = (address + done) % PAGE_BYTES,
               length = MIN(size - done, PAGE_BYTES - offset);
        memory->has_failed |= !page;
        if (!page)
            return false;
        memcpy((uint8_t *)bits + done, page + offset, length);
        done += length;
    }
    return true;
}

void memory_prefetch(Memory *memory, uint64_t address, uint64_t size)
{
    uint64_t held = memory->pages ? g_hash_table_size(memory->pages) : 0;
    if (!memory->reader || held + size / PAGE_BYTES > MAX_PAGES / 2)
        return;
    for (uint64_t number = address / PAGE_BYTES; number <= (address + size - 1) / PAGE_BYTES;
         number++)
        page_of(memory, number);
}

bool memory_bias(const Memory *memory, const Binary *binary, uint64_t *bias)
{
    for (int i = 0; i < memory->image_count; i++) {
        if (memory->images[i].binary == binary) {
            *bias = memory->images[i].bias;
            return true;
        }
    }
    return false;
}

const LoadedImage *memory_image_at(const Memory *memory, uint64_t address)
{
    for (int i = 0; i < memory->image_count; i++) {
        const LoadedImage *image = &memory->images[i];
        if (image->binary && binary_contains(image->binary, address - image->bias))
            return image;
    }
    return NULL;
}
