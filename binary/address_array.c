/* Sorting and searching for arrays whose elements begin with an address. */
#include "binary/address_array.h"

static int compare_addresses(const void *left, const void *right)
{
    uint64_t first = *(const uint64_t *)left;
    uint64_t second = *(const uint64_t *)right;
    return (first > second) - (first < second);
}

void address_array_sort(GArray *array)
{
    g_array_sort(array, compare_addresses);
}

void *address_array_floor(GArray *array, uint64_t address)
{
    size_t stride = g_array_get_element_size(array);
    size_t low = 0;
    size_t high = array->len;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_addresses(array->data + middle * stride, &address) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 ? array->data + (low - 1) * stride : NULL;
}
