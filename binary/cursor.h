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

static inline Cursor cursor_over(const void *bytes, size_t size)
{
    return (Cursor){.next = bytes, .left = size};
}

static inline void cursor_fail(Cursor *cursor)
{
    cursor->left = 0;
    cursor->failed = true;
}

/* Steps over `size` bytes and returns them as a cursor of their own. */
static inline Cursor cursor_take(Cursor *cursor, uint64_t size)
{
    if (cursor->failed || size > cursor->left) {
        cursor_fail(cursor);
        return *cursor;
    }
    Cursor part = cursor_over(cursor->next, size);
    if (size > 0) {
        cursor->next += size;
        cursor->left -= size;
    }
    return part;
}

/* An integer of 1 to 8 bytes. */
static inline uint64_t cursor_unsigned(Cursor *cursor, size_t size)
{
    Cursor bytes = cursor_take(cursor, size);
    uint64_t value = 0;
    for (size_t index = bytes.left; index > 0; index--)
        value = value << 8 | bytes.next[index - 1];
    return value;
}

int64_t cursor_signed(Cursor *cursor, size_t size);
uint64_t cursor_uleb(Cursor *cursor);
int64_t cursor_sleb(Cursor *cursor);
/* A NUL-terminated string; empty on failure. */
const char *cursor_string(Cursor *cursor);
/* Takes a DWARF entry that starts with its length, which also tells how wide its offsets are. */
Cursor cursor_take_dwarf_entry(Cursor *cursor, size_t *offset_size);
