/* The calling convention, in Locations. */
#pragma once

#include "static/ir/micro_op.h"

enum { ABI_INTEGER_ARGUMENTS = 6, ABI_FLOAT_ARGUMENTS = 8 };

/* What a leaf function may use below the stack pointer. */
enum { ABI_RED_ZONE_BYTES = 128 };

typedef struct {
    uint8_t stack_pointer;
    uint8_t integer_arguments[ABI_INTEGER_ARGUMENTS];
    uint8_t float_arguments[ABI_FLOAT_ARGUMENTS];
    uint8_t integer_results[2];
    uint8_t float_results[2];
    uint64_t preserved;       /* a bit for each Location that a callee must keep */
    int return_address_bytes; /* what a call pushes */
    int stack_guard_offset;   /* of the stack protector's canary, from the thread pointer */
} Abi;

extern const Abi abi;

const char *location_name(Location location);
/* LOCATION_NONE for a register that has no Location. */
Location location_of_dwarf_register(int dwarf_register);
