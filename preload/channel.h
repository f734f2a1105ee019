/* The writing end of the recorder's ring. */
#pragma once

#include "sampler/sync_protocol.h"

#include <stdbool.h>

/* False where no recorder is listening, in which case the library only passes calls on. */
bool channel_open(void);
/* Returns 0 if the ring was full. */
SyncTicket channel_write(const SyncEvent *event);
