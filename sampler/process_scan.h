/* Tells a stream about a process that was running before the stream began. */
#pragma once

#include "sampler/event.h"

#include <glib.h>

/* The ids of its threads, as an array of pid_t that the caller unrefs. Empty if it is gone. */
GArray *process_threads(pid_t pid);
/* The same for the processes that its threads have started and not yet reaped. */
GArray *process_children(pid_t pid);
/* The same for it and all its descendants but ourselves, parents first. */
GArray *process_family(pid_t pid);
/* Delivers an exec, a fork for each further thread, and its executable mappings. */
bool process_announce(pid_t pid, const EventSink *sink, GError **error);
/* Delivers only the mappings. */
bool process_announce_mappings(pid_t pid, const EventSink *sink, GError **error);
/* The processor time that it and the children it has reaped have used so far. */
bool process_usage(pid_t pid, UsageEvent *usage);
