/* A worker that comes back late finds that the broadcast which it would have waited for is past,
 * and does not wait. All that it does then is to take the condition's mutex. */
#pragma once

#include "preload/journal.h"

/* Reports such a broadcast, if this is the mutex of the thread's last wait. */
void condition_note_locked(Journal *journal, const pthread_mutex_t *mutex, uintptr_t site);
