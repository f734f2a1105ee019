/* A bounds-checked reader of little-endian bytes. */
#include "binary/cursor.h"

#include <string.h>

static int64_t extend_sign(uint64_t value, size_t bits)
{
    if (bits == 0 || bits >= 64)
        return (int64_t)value;
    uint64_t sign = UINT64_C(1) << (bits - 1);
    return (int64_t)((value ^ sign) - sign);
}

int64_t cursor_signed(Cursor *cursor, size_t size)
{
    return extend_sign(cursor_unsigned(cursor, size), size * 8);
}

static uint64_t read_leb(Cursor *cursor, size_t *bits)
{
    uint64_t value = 0;
    uint64_t byte;
    *bits = 0;
    do {
        byte = cursor_unsigned(cursor, 1);
        if (*bits < 64)
            value |= (byte & 0x7f) << *bits;
        *bits += 7;
    } while (byte & 0x80);
    return value;
}

uint64_t cursor_uleb(Cursor *cursor)
{
    size_t bits;
    return read_leb(cursor, &bits);
}

int64_t cursor_sleb(Cursor *cursor)
{
    size_t bits;
    uint64_t value = read_leb(cursor, &bits);
    return extend_sign(value, bits);
}

const char *cursor_string(Cursor *cursor)
{
    size_t length = cursor->left > 0 ? strnlen((const char *)cursor->next, cursor->left) : 0;
    Cursor text = cursor_take(cursor, length + 1);
    return text.failed ? "" : (const char *)text.next;
}

Cursor cursor_take_dwarf_entry(Cursor *cursor, size_t *offset_size)
{
    uint64_t length = cursor_unsigned(cursor, 4);
    *offset_size = length == UINT32_MAX ? 8 : 4;
    return cursor_take(cursor, length == UINT32_MAX ? cursor_unsigned(cursor, 8) : length);
}
