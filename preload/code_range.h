/* Finds the loaded object that holds some code. */
#pragma once

#include <stdint.h>

typedef struct {
    uintptr_t start, end;
    const char *path; /* "" for the program itself, and NULL for code in no object */
} CodeRange;

CodeRange code_range_at(uintptr_t address);
