/* Lets an AddressSanitizer build start even where its launcher has replaced ASAN_OPTIONS. */
#include "preload/libc.h"
#include "sampler/sync_protocol.h"

EXPORTED const char *__asan_default_options(void)
{
    return SYNC_ASAN_OPTION;
}
