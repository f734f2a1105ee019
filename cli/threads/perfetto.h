/* A thread timeline in the Trace Event format, which Perfetto and chrome://tracing open. */
#pragma once

#include "planner/threads/recording.h"

/* `cores` is as for thread_recording_timeline(). */
bool perfetto_write(const ThreadRecording *recording, int cores, const char *path, GError **error);
