/* Keeps threads that wake on a timer from holding a replay to the recording's length. */
#pragma once

#include "planner/threads/replay/scene.h"

/* Gives timeouts the targets that cut them short. `steps` are those of the scene's acts. */
void polling_relax(Scene *scene, const TraceStep *steps, int thread_count);
