/* The call-site table of the Itanium C++ ABI, which gcc, clang and rustc all emit. */
#include "binary/cfi/cfi_landing.h"

#include <dwarf.h>

void cfi_list_catches(const CfiSection *table, uint64_t function, GArray *catches)
{
    Cursor bytes = table->bytes;
    uint8_t encoding = (uint8_t)cursor_unsigned(&bytes, 1);
    uint64_t pads =
        encoding == DW_EH_PE_omit ? function : cfi_read_pointer(table, &bytes, encoding);
    if (cursor_unsigned(&bytes, 1) != DW_EH_PE_omit)
        cursor_uleb(&bytes); /* the offset of the table of types */
    encoding = (uint8_t)cursor_unsigned(&bytes, 1);
    Cursor sites = cursor_take(&bytes, cursor_uleb(&bytes));
    while (sites.left > 0) {
        CfiCatch site = {.begin = function + cfi_read_pointer(table, &sites, encoding)};
        site.end = site.begin + cfi_read_pointer(table, &sites, encoding);
        site.landing_pad = pads + cfi_read_pointer(table, &sites, encoding);
        /* Without an action, a pad only runs destructors. */
        if (cursor_uleb(&sites) != 0 && site.landing_pad != pads && !sites.failed)
            g_array_append_val(catches, site);
    }
}
