/* The reading end of the preloaded library's ring. */
#pragma once

#include "sampler/sync/sync_protocol.h"

#include <glib.h>
#include <stdbool.h>

typedef struct SyncSource SyncSource;

SyncSource *sync_source_open(GError **error);
void sync_source_close(SyncSource *source);

/* Takes an environment, and returns one in which a program reports to this source. */
char **sync_source_environment(const SyncSource *source, char **environment);
/* The next event and its ticket; false if there is none yet. After `is_last`, no writer is given
 * time to finish an event. */
bool sync_source_next(SyncSource *source, bool is_last, SyncEvent *event, SyncTicket *ticket);
uint64_t sync_source_dropped(const SyncSource *source);
