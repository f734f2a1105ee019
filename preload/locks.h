/* What every kind of lock does to a thread's journal. */
#pragma once

#include "preload/journal.h"

static inline SyncEvent lock_hold(const volatile void *lock, uintptr_t site, int flags)
{
    return (SyncEvent){.kind = SYNC_HELD, .object = (uintptr_t)lock, .site = site, .flags = flags};
}

/* Both end a call that journal_enter() began, and pass on its result. 0 means that it locked. */
int lock_tried(Journal *journal, SyncEvent hold, int result);
int lock_awaited(Journal *journal, SyncEvent hold, int result);
/* Begins a call that unlocks. The caller leaves the journal. */
Journal *lock_releasing(const volatile void *lock);
