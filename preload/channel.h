/* The writing end of the recorder's ring. */
#pragma once

#include "sampler/sync/sync_protocol.h"

#include <stdbool.h>

/* False where no recorder is listening, in which case the library only passes calls on. */
bool channel_open(void);
/* What the recorder found out about the kernel, once the channel is open. */
bool channel_watch_sees_sleep(void);
/* Returns 0 if the ring was full. */
SyncTicket channel_write(const SyncEvent *event);
/* In the child of a fork, whose other threads are gone. */
void channel_forget_writers(void);
/* mlockall(), as it would be without the ring, which would take most of the usual limit. */
int channel_lock_all_else(int flags);
