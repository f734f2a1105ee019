#include "static/loops/memory.h"

#include <string.h>

bool memory_read_stack(const Memory *memory, uint64_t address, int size, uint64_t *bits)
{
    uint64_t offset = address - memory->stack_address;
    if (offset >= memory->stack_size || memory->stack_size - offset < (size_t)size)
        return false;
    *bits = 0;
    memcpy(bits, memory->stack + offset, size);
    return true;
}

bool memory_read(const Memory *memory, uint64_t address, int size, uint64_t *bits)
{
    if (memory_read_stack(memory, address, size, bits))
        return true;
    const LoadedImage *image = memory_image_at(memory, address);
    size_t available = 0;
    const uint8_t *constant = image && binary_is_constant(image->binary, address - image->bias)
                                  ? binary_bytes(image->binary, address - image->bias, &available)
                                  : NULL;
    *bits = 0;
    if (constant && available >= (size_t)size)
        return memcpy(bits, constant, size);
    return memory->reader && memory->reader(memory->source, address, bits, size) == (size_t)size;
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
