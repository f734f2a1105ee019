/* Decompresses the sections of an ELF file. */
#pragma once

#include "binary/cursor.h"

#include <glib.h>

typedef struct {
    unsigned format; /* as in Elf64_Chdr */
    uint64_t size;   /* once unpacked */
    Cursor packed;
} Compression;

/* The unpacked bytes, followed by a NUL; NULL where they are damaged. Large ones are a file view.
 */
GBytes *compression_unpack(const Compression *compression);
