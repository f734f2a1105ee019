#include "sampler/sync/sync_library.h"

#include "common/embedded_library.h"

EMBED_FILE(sync_library, SYNC_LIBRARY_NAME ".so");

char *sync_library_install(GError **error)
{
    return embedded_library_install(SYNC_LIBRARY_NAME, sync_library_start, sync_library_end, error);
}
