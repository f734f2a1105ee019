/* Works out the bytes of an irregular access from the words that shape.h lists. */
#include "trace/translator/block.h"
#include "trace/translator/x86/shape.h"

#include <cpuid.h>

enum { STATE_LEAF = 0xd, STATE_COMPONENTS = 32, FIRST_EXTENDED_COMPONENT = 2 };

typedef struct {
    uint32_t size, offset;
    bool is_aligned;
} StateComponent;

/* Asked once, because cpuid is slow in a virtual machine. Those that are off have no size. */
static const StateComponent *state_components(void)
{
    static StateComponent components[STATE_COMPONENTS];
    static gsize is_known;
    if (g_once_init_enter(&is_known)) {
        uint32_t enabled, flags, unused;
        __asm__("xgetbv" : "=a"(enabled), "=d"(unused) : "c"(0));
        for (int index = FIRST_EXTENDED_COMPONENT; index < STATE_COMPONENTS; index++) {
            StateComponent *component = &components[index];
            if (!(enabled >> index & 1))
                continue;
            __cpuid_count(STATE_LEAF, index, component->size, component->offset, flags, unused);
            component->is_aligned = flags & 2;
        }
        g_once_init_leave(&is_known, 1);
    }
    return components;
}

/* To the end of the last component asked for. `compacted` has those that take room, or is 0. */
static uint64_t state_size(uint64_t asked, uint64_t compacted)
{
    enum { LEGACY_AND_HEADER = 576, ALIGNMENT = 64 };
    const StateComponent *components = state_components();
    uint64_t size = LEGACY_AND_HEADER, end = size;
    for (int index = FIRST_EXTENDED_COMPONENT; index < STATE_COMPONENTS; index++) {
        const StateComponent *component = &components[index];
        if (!compacted)
            end = component->offset + component->size;
        else if (compacted >> index & 1)
            end += (component->is_aligned ? -end % ALIGNMENT : 0) + component->size;
        if (asked >> index & 1)
            size = MAX(size, end);
    }
    return size;
}

static uint64_t low_bits(uint64_t value, int count)
{
    return count < 64 ? value & ((UINT64_C(1) << count) - 1) : value;
}

static int masked_ranges(const TraceAccess *access, uint64_t address, uint64_t mask,
                         ByteRange *ranges)
{
    int elements = access->shape[SHAPE_ELEMENTS], count = 0;
    uint64_t element_size = access->size / elements, touched = 0;
    for (int lane = 0; lane < access->shape[SHAPE_LANES]; lane += elements)
        touched |= low_bits(mask >> lane, elements);
    while (touched) {
        uint64_t lowest = touched & -touched, rest = touched & (touched + lowest);
        ranges[count++] = (ByteRange){address + __builtin_ctzll(lowest) * element_size,
                                      __builtin_popcountll(touched ^ rest) * element_size};
        touched = rest;
    }
    return count;
}

static int indexed_ranges(const TraceAccess *access, uint64_t address, uint64_t mask,
                          const uint64_t *indices, ByteRange *ranges)
{
    int count = 0;
    for (; mask; mask &= mask - 1) {
        int lane = __builtin_ctzll(mask);
        uint64_t index = access->shape[SHAPE_KIND] == SHAPE_INDEXED_64
                             ? indices[lane]
                             : (uint64_t)(int32_t)(indices[lane / 2] >> lane % 2 * 32);
        ranges[count++] = (ByteRange){address + index * access->shape[SHAPE_SCALE], access->size};
    }
    return count;
}

/* The number is signed, and as wide as the access. */
static uint64_t bit_string_offset(uint64_t number, int size)
{
    int unused = 64 - 8 * size;
    return (uint64_t)((int64_t)(number << unused) >> unused >> 3) & -(uint64_t)size;
}

int trace_access_ranges(const TraceAccess *access, const uint64_t *record,
                        ByteRange ranges[MAX_ACCESS_RANGES])
{
    const uint64_t *words = &record[access->word];
    ByteRange range = {words[0] + access->offset, access->size};
    if (!(access->flags & TOUCH_IS_IRREGULAR)) {
        ranges[0] = range;
        return 1;
    }
    int lanes = access->shape[SHAPE_LANES];
    uint64_t mask = low_bits(words[1], lanes);
    switch ((AccessShape)access->shape[SHAPE_KIND]) {
    case SHAPE_MASKED:
        return masked_ranges(access, range.address, mask, ranges);
    case SHAPE_INDEXED_32:
    case SHAPE_INDEXED_64:
        return indexed_ranges(access, range.address, mask, &words[2], ranges);
    case SHAPE_COMPRESSED:
        range.size = range.size / lanes * __builtin_popcountll(mask);
        break;
    case SHAPE_REPEATED:
        if (words[1] >= words[0])
            range.size = words[1] - words[0];
        else
            range = (ByteRange){words[1] + access->size, words[0] - words[1]};
        break;
    case SHAPE_BIT_STRING:
        range.address += bit_string_offset(words[1], access->size);
        break;
    case SHAPE_SAVED_STATE:
        range.size = state_size(words[1], words[2]);
        break;
    case SHAPE_COMPACTED_STATE:
        range.size = state_size(words[1], words[1]);
        break;
    }
    ranges[0] = range;
    return range.size > 0;
}
