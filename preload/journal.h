/* Each thread's account of its own time. A thread is either at work, or inside a synchronisation
 * call; whatever such a call does itself (spinning, or other such calls) is not work.
 *
 * Every function that takes a Journal does nothing when given NULL, so wrappers need no branches.
 */
#pragma once

#include "preload/libc.h"
#include "sampler/sync/sync_protocol.h"

#include <stdbool.h>

typedef struct Journal Journal;

/* Starts recording in this process if it has not begun, and tells whether anyone listens. */
bool journal_attach(void);
/* Ends the recording in this process, for good. */
void journal_detach(void);
/* Called first in a new thread, with a SYNC_START event. It leaves the thread inside. */
Journal *journal_start_thread(SyncEvent start);

/* Stops the thread's work. NULL if it was inside already, or if nobody listens. */
Journal *journal_enter(void);
/* The journal of a thread that is inside; NULL if it is at work. */
Journal *journal_inside(void);

/* Three ways back to work. After an action, such as waking another thread, all the time inside is
 * overhead. After a wait, no more than a wake-up takes. After a glance, no clock is read. */
void journal_leave_action(Journal *journal);
void journal_leave_wait(Journal *journal, int flags);
void journal_leave_glance(Journal *journal);

/* Reports the work so far and then `event`, of which the caller sets what describes the act. */
SyncTicket journal_write(Journal *journal, SyncEvent event);
/* The same for the end of a wait; it then goes back to work. */
void journal_write_wake(Journal *journal, SyncEvent event);
/* The ticket of a SYNC_MARK, or of an event so recent that it serves as one. */
SyncTicket journal_mark(Journal *journal, uintptr_t site);
/* How long the thread has been inside, in wall seconds. */
float journal_seconds_inside(Journal *journal);

/* From now until the release, work is reported as `hold`: a SYNC_HELD or SYNC_PIECES event. */
void journal_hold(Journal *journal, SyncEvent hold);
void journal_release(Journal *journal, uint64_t object);
