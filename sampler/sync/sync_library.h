/* The preloaded library, which kremperf carries inside itself. */
#pragma once

#include <glib.h>

#define SYNC_LIBRARY_NAME "libkremperf-sync"

/* As embedded_library_install(). */
char *sync_library_install(GError **error);
