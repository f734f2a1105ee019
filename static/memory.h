/* What can be known of a process's memory: a sample's copy of the stack, and then pages read
 * while it runs. The pages are forgotten with this object. */
#pragma once

#include "binary/binary.h"

typedef struct {
    Binary *binary;
    uint64_t bias;
    uint64_t start, end; /* the run-time addresses of its code */
} LoadedImage;

typedef size_t (*MemoryReader)(int source, uint64_t address, void *buffer, size_t size);

typedef struct {
    uint64_t stack_address;
    const uint8_t *stack;
    size_t stack_size;
    const LoadedImage *images;
    int image_count;
    MemoryReader reader; /* NULL where the process may not be read */
    int source;

    bool has_failed;  /* something that was wanted could not be read */
    uint64_t read_ns; /* when a page that can change was last read, on CLOCK_MONOTONIC; or 0 */
    GHashTable *earlier_pages; /* from memory_keep_pages(), or NULL; they outrank the process */
    GHashTable *pages;
    struct {
        uint64_t number;
        const uint8_t *bytes;
    } recent[16];
} Memory;

void memory_clear(Memory *memory);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Memory, memory_clear)

/* The pages read so far, for a later look at the same sample; NULL if there are none, or many. */
GHashTable *memory_keep_pages(const Memory *memory);

/* Up to eight bytes. */
bool memory_read(Memory *memory, uint64_t address, int size, uint64_t *bits);
/* Reads a table now that will be wanted bit by bit, unless it is large. */
void memory_prefetch(Memory *memory, uint64_t address, uint64_t size);
/* The same as memory_read(), from the copy of the stack alone. */
bool memory_read_stack(const Memory *memory, uint64_t address, int size, uint64_t *bits);

bool memory_bias(const Memory *memory, const Binary *binary, uint64_t *bias);
/* The image whose code or data holds an address, or NULL. */
const LoadedImage *memory_image_at(const Memory *memory, uint64_t address);
