/* Stops the real program at every entry of some loops, and traces each entry from start to end
 * unless its values alone clear it. This is the way into trace/ for `verify`. */
#pragma once

#include "trace/live/inspector_options.h"

/* For a child of ours that has yet to exec. */
bool inspector_seize(pid_t child, GError **error);
/* Returns once that child has ended. */
void inspector_run(pid_t child, const InspectorOptions *options);
