/* A read-only mapping of a file that stays safe to read when the file is truncated under it. */
#pragma once

#include <glib.h>

/* Pages that the file has lost read as zeros, and so does the byte after the last. Returns NULL,
 * with errno set, on failure. The descriptor may be closed afterwards. */
GBytes *file_view_map(int descriptor, size_t size);
/* Gives back the memory of the view that holds an address, if any does. Its pages come back when
 * they are read again. */
void file_view_forget_pages(const void *address);
