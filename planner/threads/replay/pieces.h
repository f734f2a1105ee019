/* Shares out again the chunks of dynamic loops, and tasks. */
#pragma once

#include "planner/threads/replay/scene.h"

/* Changes only the phases of teams that had more threads than `recorded_cores`. */
void pieces_share_out(Scene *scene, int recorded_cores);
