/* Fingerprints: what an integer or an address comes to in a few successive iterations, with an
 * arbitrary number standing for each value that is not known. Equal prints mean equal values. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { PRINT_ITERATIONS = 4 };

typedef struct {
    uint64_t at[PRINT_ITERATIONS];
} Print;

Print print_constant(uint64_t value);
/* The number of the iteration. */
Print print_iteration(void);
/* A function of `argument` about which nothing is known but its identity. */
Print print_opaque(const void *identity, Print argument);
/* `operation` is a binary operator's interned text. */
Print print_combine(const char *operation, Print left, Print right);
/* The address of the first element of the array at an address. */
Print print_first_element(Print array);
/* Whether one comes, in some iteration, to what the other does in another. */
bool prints_cross(Print left, Print right);
