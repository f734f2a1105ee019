/* The facts about an outline's paths: predecessors, error exits and joins. */
#pragma once

#include "static/outline.h"

void outline_trace_paths(Outline *outline, int return_block);
