/* How perf_event numbers the registers of x86-64. */
#pragma once

#include <stdint.h>

enum { PERF_REGISTER_IP = 8, NO_DWARF_REGISTER = -1 };

/* ax, bx, cx, dx, si, di, bp, sp and ip are bits 0 to 8; r8 to r15 are bits 16 to 23. */
#define PERF_GENERAL_REGISTERS UINT64_C(0xff01ff)

static inline int dwarf_register_of_perf(int perf_register)
{
    static const int first_eight[] = {0, 3, 2, 1, 4, 5, 6, 7};
    if (perf_register < 8)
        return first_eight[perf_register];
    return perf_register >= 16 && perf_register < 24 ? perf_register - 8 : NO_DWARF_REGISTER;
}
