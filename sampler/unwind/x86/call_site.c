/* Checks return addresses by byte patterns, since x86 code cannot be decoded backwards. */
#include "sampler/unwind/call_site.h"

#include <string.h>

enum {
    CALL_RELATIVE = 0xe8,
    JUMP_RELATIVE = 0xe9,
    JUMP_SHORT = 0xeb,
    TWO_BYTE_ESCAPE = 0x0f,
    INDIRECT_GROUP = 0xff,
    RELATIVE_LENGTH = 5,
    LONGEST_INDIRECT_CALL = 7,
    STUB_BYTES = 16,
};

static const uint8_t *bytes_before(Binary *binary, uint64_t address, size_t count)
{
    size_t available = 0;
    const uint8_t *bytes = binary_bytes(binary, address - count, &available);
    return bytes && available >= count ? bytes : NULL;
}

static uint64_t relative_target(const uint8_t *displacement_bytes, uint64_t next_address)
{
    int32_t displacement;
    memcpy(&displacement, displacement_bytes, sizeof displacement);
    return next_address + (uint64_t)(int64_t)displacement;
}

static bool direct_call_target(Binary *binary, uint64_t return_address, uint64_t *target)
{
    const uint8_t *call = bytes_before(binary, return_address, RELATIVE_LENGTH);
    if (!call || call[0] != CALL_RELATIVE)
        return false;
    *target = relative_target(call + 1, return_address);
    return binary_contains(binary, *target);
}

static bool follows_indirect_call(Binary *binary, uint64_t return_address)
{
    for (size_t length = 2; length <= LONGEST_INDIRECT_CALL; length++) {
        const uint8_t *call = bytes_before(binary, return_address, length);
        if (call && call[0] == INDIRECT_GROUP && (call[1] >> 3 & 7) == 2)
            return true;
    }
    return false;
}

bool call_site_is_call(Binary *binary, uint64_t return_address)
{
    uint64_t target;
    return direct_call_target(binary, return_address, &target) ||
           follows_indirect_call(binary, return_address);
}

/* A PLT stub jumps through its GOT slot within its first bytes. */
static bool is_stub(Binary *binary, uint64_t address)
{
    size_t available = 0;
    const uint8_t *bytes = binary_bytes(binary, address, &available);
    return bytes && memmem(bytes, MIN(available, STUB_BYTES), "\xff\x25", 2);
}

/* Finds a tail call, or the jump to a cold part. */
static bool jumps_into(Binary *binary, const Symbol *from, const Symbol *to)
{
    size_t size = 0;
    const uint8_t *code = binary_bytes(binary, from->address, &size);
    size = code ? MIN(size, from->size) : 0;
    for (size_t i = 0; i + 2 <= size; i++) {
        bool is_branch = i > 0 && code[i - 1] == TWO_BYTE_ESCAPE && code[i] >> 4 == 8;
        uint64_t target = from->address;
        if ((code[i] == JUMP_RELATIVE || is_branch) && i + RELATIVE_LENGTH <= size)
            target = relative_target(code + i + 1, from->address + i + RELATIVE_LENGTH);
        else if (code[i] == JUMP_SHORT)
            target = from->address + i + 2 + (uint64_t)(int8_t)code[i + 1];
        if (target - to->address < to->size)
            return true;
    }
    return false;
}

bool call_site_may_reach(Binary *binary, uint64_t return_address, Binary *callee_binary,
                         uint64_t callee_address)
{
    uint64_t target;
    if (!direct_call_target(binary, return_address, &target))
        return follows_indirect_call(binary, return_address);
    if (is_stub(binary, target))
        return true;
    const Symbol *called = binary_function_at(binary, target);
    const Symbol *callee = binary_function_at(callee_binary, callee_address);
    if (!called || !callee)
        return true;
    return binary == callee_binary && (called == callee || jumps_into(binary, called, callee));
}
