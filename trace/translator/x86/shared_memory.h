/* The memory that both the host and the copy map. Nothing in it depends on where it is mapped.
 *
 * Between blocks, the translation holds two of the program's registers: r11 is the cursor, which
 * points at the next record, and r10 is scratch. Compilers use these two least. */
#pragma once

#include <stdalign.h>
#include <stdint.h>

enum {
    GUARD_BYTES = 4096,    /* a page */
    TRACE_WORDS = 1 << 18, /* fewer cost more in stops than they gain in the caches */
    MAX_RECORD_WORDS = 256,
    STUB_BYTES = 1 << 20,
    CODE_BYTES = 16 << 20,
};

typedef enum { ROLE_CURSOR, ROLE_SCRATCH, ROLE_COUNT } RegisterRole;

typedef struct {
    uint64_t held[ROLE_COUNT];     /* the program's r11 and r10 */
    uint64_t borrowed[ROLE_COUNT]; /* what stands in for them, in a block that uses them */
    uint64_t rcx;                  /* during a comparison, since only jrcxz needs no flags */
    uint64_t target;               /* of a return or an indirect jump or call */
    uint64_t cursor;               /* during a system call */
    uint64_t fs_base, gs_base;
    alignas(GUARD_BYTES) uint64_t trace[TRACE_WORDS];
    uint8_t guard[GUARD_BYTES];
    /* By the low bits of a target, the offset in `code` of its chain of landing pads. */
    uint32_t pads[1 << 16];
    /* Starts with the stubs, each a trap. The first ends every chain of pads. */
    uint8_t code[CODE_BYTES];
} SharedMemory;
