/* The executable memory of one process. The kernel reports no unmapping, so a mapping stays until
 * another covers it. */
#include "sampler/unwind/address_space.h"

#include "sampler/process_memory.h"

#include <string.h>

enum { COMPARED_BYTES = 64 };

AddressSpace *address_space_new(const AddressSpace *original)
{
    AddressSpace *space = g_new(AddressSpace, 1);
    space->mappings =
        original ? g_array_copy(original->mappings) : g_array_new(false, false, sizeof(Mapping));
    space->version = original ? original->version : 0;
    return space;
}

void address_space_free(AddressSpace *space)
{
    if (!space)
        return;
    g_array_unref(space->mappings);
    g_free(space);
}

static Mapping *mapping_at(const AddressSpace *space, guint index)
{
    return &g_array_index(space->mappings, Mapping, index);
}

static guint first_ending_after(const AddressSpace *space, uint64_t address)
{
    guint low = 0, high = space->mappings->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (mapping_at(space, middle)->end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Makes `address` a boundary, and returns the index of the first mapping from there on. */
static guint split_at(AddressSpace *space, uint64_t address)
{
    guint index = first_ending_after(space, address);
    if (index == space->mappings->len || mapping_at(space, index)->start >= address)
        return index;
    Mapping upper = *mapping_at(space, index);
    upper.start = mapping_at(space, index)->end = address;
    g_array_insert_val(space->mappings, index + 1, upper);
    return index + 1;
}

void address_space_map(AddressSpace *space, const MappingEvent *event, const Image *image)
{
    Mapping mapping = {.start = event->start,
                       .end = event->start + event->length,
                       .image = image,
                       .sequence = ++space->version};
    if (mapping.end <= mapping.start)
        return;
    uint64_t address = event->file_offset;
    if (image && image->binary)
        binary_address_of_code_mapping(image->binary, event->file_offset, event->length, &address);
    mapping.bias = event->start - address;

    guint first = split_at(space, mapping.start);
    guint end = split_at(space, mapping.end);
    const Mapping *covered = first < end ? mapping_at(space, first) : NULL;
    if (covered && covered->image && (!image || image == covered->image))
        mapping.sequence = covered->sequence;
    if (covered && covered->image && covered->image->binary && !image) {
        mapping.image = covered->image;
        mapping.bias = covered->bias;
        mapping.is_unconfirmed = true;
    }
    g_array_remove_range(space->mappings, first, end - first);
    g_array_insert_val(space->mappings, first, mapping);
}

const Mapping *address_space_find(const AddressSpace *space, uint64_t address)
{
    guint index = first_ending_after(space, address);
    bool is_mapped = index < space->mappings->len && mapping_at(space, index)->start <= address;
    return is_mapped ? mapping_at(space, index) : NULL;
}

void address_space_confirm(AddressSpace *space, uint64_t address, pid_t tid)
{
    Mapping *mapping = mapping_at(space, first_ending_after(space, address));
    size_t available = 0;
    const uint8_t *stored =
        binary_bytes(mapping->image->binary, address - mapping->bias, &available);
    uint8_t running[COMPARED_BYTES];
    size_t size = stored && tid ? MIN(available, sizeof running) : 0;
    size = size ? process_memory_read(tid, address, running, size) : 0;
    if (size == 0 || memcmp(stored, running, size) != 0)
        mapping->image = NULL;
    mapping->is_unconfirmed = false;
    space->version++;
}
