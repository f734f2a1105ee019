/* Sorting and searching for arrays whose elements begin with a uint64_t address. */
#pragma once

#include <glib.h>
#include <stdint.h>

void address_array_sort(GArray *array);
/* The last element that starts at or before an address, or NULL. */
void *address_array_floor(GArray *array, uint64_t address);
