/* The recorded threads over time, as SVG. */
#pragma once

#include "planner/threads/recording.h"

void timeline_panel_append(GString *markup, const ThreadRecording *recording);
