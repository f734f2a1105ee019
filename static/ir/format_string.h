/* What a printf format takes from its arguments. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    int integers, floats; /* pointers count as integers */
    uint64_t strings;     /* a bit for each of the integers that is read as a string */
} FormatArguments;

/* False for a format that stores, numbers its arguments or takes a long double. */
bool format_string_parse(const char *text, size_t available, FormatArguments *arguments);
