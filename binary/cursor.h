/* A bounds-checked reader of little-endian bytes. A read past the end gives zero and marks the
 * cursor failed, so a parser checks once, after a whole record. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const uint8_t *next;
    size_t left;
    bool failed;
} Cursor;

Cursor cursor_over(const void *bytes, size_t size);
void cursor_fail(Cursor *cursor);
/* Steps over `size` bytes and returns them as a cursor of their own. */
Cursor cursor_take(Cursor *cursor, uint64_t size);
/* Integers of 1 to 8 bytes. */
uint64_t cursor_unsigned(Cursor *cursor, size_t size);
int64_t cursor_signed(Cursor *cursor, size_t size);
uint64_t cursor_uleb(Cursor *cursor);
int64_t cursor_sleb(Cursor *cursor);
/* A NUL-terminated string; empty on failure. */
const char *cursor_string(Cursor *cursor);
/* Takes a DWARF entry that starts with its length, which also tells how wide its offsets are. */
Cursor cursor_take_dwarf_entry(Cursor *cursor, size_t *offset_size);
