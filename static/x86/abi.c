/* The System V calling convention and register names of x86-64. */
#include "static/ir/abi.h"

#include "static/x86/registers.h"

#include <glib.h>

#define BIT(location) (UINT64_C(1) << (location))
#define XMM(number) (LOCATION_VECTOR + (number))

const Abi abi = {
    .stack_pointer = RSP,
    .integer_arguments = {RDI, RSI, RDX, RCX, R8, R9},
    .float_arguments = {XMM(0), XMM(1), XMM(2), XMM(3), XMM(4), XMM(5), XMM(6), XMM(7)},
    .integer_results = {RAX, RDX},
    .float_results = {XMM(0), XMM(1)},
    .preserved = BIT(RBX) | BIT(RBP) | BIT(RSP) | BIT(R12) | BIT(R13) | BIT(R14) | BIT(R15) |
                 BIT(LOCATION_THREAD_POINTER),
    .return_address_bytes = 8,
    .stack_guard_offset = 0x28,
};

const char *location_name(Location location)
{
    static const char *const names[LOCATION_COUNT] = {
        "rax",   "rdx",   "rcx",   "rbx",   "rsi",   "rdi",   "rbp",   "rsp",   "r8",    "r9",
        "r10",   "r11",   "r12",   "r13",   "r14",   "r15",   "xmm0",  "xmm1",  "xmm2",  "xmm3",
        "xmm4",  "xmm5",  "xmm6",  "xmm7",  "xmm8",  "xmm9",  "xmm10", "xmm11", "xmm12", "xmm13",
        "xmm14", "xmm15", "xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21", "xmm22", "xmm23",
        "xmm24", "xmm25", "xmm26", "xmm27", "xmm28", "xmm29", "xmm30", "xmm31", "k0",    "k1",
        "k2",    "k3",    "k4",    "k5",    "k6",    "k7",    "flags", "carry", "st",    "fs",
    };
    if (location < LOCATION_COUNT)
        return names[location];
    return location < LOCATION_LIMIT ? "temporary" : "none";
}

Location location_of_dwarf_register(int dwarf_register)
{
    static const struct {
        int first, count, location;
    } ranges[] = {
        {0, 16, RAX},      {17, 16, XMM(0)},        {58, 1, LOCATION_THREAD_POINTER},
        {67, 16, XMM(16)}, {118, 8, LOCATION_MASK},
    };
    for (size_t index = 0; index < G_N_ELEMENTS(ranges); index++) {
        int first = ranges[index].first;
        if (dwarf_register >= first && dwarf_register < first + ranges[index].count)
            return ranges[index].location + dwarf_register - first;
    }
    return LOCATION_NONE;
}
