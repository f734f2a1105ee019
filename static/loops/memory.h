/* What can be known of a process's memory at a sample: the copy of its stack, and the constants in
 * its files. With a reader, the rest is read a moment later, which is good for figures and never
 * for a verdict. */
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
} Memory;

/* Up to eight bytes. */
bool memory_read(const Memory *memory, uint64_t address, int size, uint64_t *bits);
/* The same as memory_read(), from the copy of the stack alone. */
bool memory_read_stack(const Memory *memory, uint64_t address, int size, uint64_t *bits);

bool memory_bias(const Memory *memory, const Binary *binary, uint64_t *bias);
/* The image whose code or data holds an address, or NULL. */
const LoadedImage *memory_image_at(const Memory *memory, uint64_t address);
