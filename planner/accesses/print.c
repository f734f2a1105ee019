/* Fingerprints of integers and addresses. */
#include "planner/accesses/print.h"

#include <string.h>

static const uint64_t GOLDEN_RATIO = 0x9E3779B97F4A7C15;

static uint64_t scrambled(uint64_t value)
{
    enum { HALF_WORD = 32 };
    value *= GOLDEN_RATIO;
    return (value ^ value >> HALF_WORD) * GOLDEN_RATIO;
}

Print print_constant(uint64_t value)
{
    return (Print){{value, value, value, value}};
}

Print print_iteration(void)
{
    return (Print){{0, 1, 2, 3}};
}

Print print_opaque(const void *identity, Print argument)
{
    for (int index = 0; index < PRINT_ITERATIONS; index++)
        argument.at[index] = scrambled(scrambled((uintptr_t)identity) + argument.at[index]);
    return argument;
}

Print print_combine(const char *operation, Print left, Print right)
{
    bool is_ring = !operation[1] && strchr("+-*", operation[0]);
    for (int index = 0; index < PRINT_ITERATIONS; index++) {
        uint64_t other = operation[0] == '-' ? 0 - right.at[index] : right.at[index];
        if (!is_ring)
            left.at[index] = scrambled(left.at[index]) + other;
        else
            left.at[index] = operation[0] == '*' ? left.at[index] * other : left.at[index] + other;
    }
    return is_ring ? left : print_opaque(operation, left);
}

Print print_first_element(Print array)
{
    return print_combine("*", array, print_constant(GOLDEN_RATIO));
}

bool prints_cross(Print left, Print right)
{
    for (int later = 1; later < PRINT_ITERATIONS; later++)
        if (left.at[0] == right.at[later] || left.at[later] == right.at[0])
            return true;
    return false;
}
