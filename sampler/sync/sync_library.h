/* The preloaded library, which kremperf carries inside itself. */
#pragma once

#include <glib.h>

#define SYNC_LIBRARY_NAME "libkremperf-sync"

/* Writes it where the dynamic linker can load it, and returns the path, which the caller frees.
 * The file stays, because a daemon may inherit LD_PRELOAD and outlive the recording. */
char *sync_library_install(GError **error);
