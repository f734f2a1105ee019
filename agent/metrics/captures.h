/* Requests for a profile of the next few seconds. Server threads wait here, and the agent's main
 * thread ends a window whenever one of them is due to start or finish. */
#pragma once

#include "profile/profile.h"

typedef struct Captures Captures;

Captures *captures_new(void);
void captures_free(Captures *captures);

/* Blocks for about `seconds`, and returns what was sampled meanwhile; NULL once they are ended, or
 * the peer has left `socket`. */
Profile *captures_wait(Captures *captures, double seconds, int socket);
/* Turns away every request, now and later. */
void captures_end(Captures *captures);

/* Readable from a new request until the next captures_due(). */
int captures_wake_fd(const Captures *captures);
/* The monotonic time, in microseconds, at which a window must end; G_MAXINT64 for none. */
gint64 captures_due(Captures *captures);
/* Takes the profiles of the window that ended at the monotonic time `now`. */
void captures_deliver(Captures *captures, const GPtrArray *profiles, gint64 now);
