/* A trace made ready to replay many times: edges become indexes, and work that only chance gave
 * to one thread is shared out. */
#pragma once

#include "planner/threads/replay/scene.h"

typedef struct {
    const ThreadTrace *trace;
    int thread_count, stretch_count, scene_count;
    Scene *scenes;
    /* Of the whole recording: */
    double seconds;
    double work;
    double delay;
    double spinning; /* in the program's own loops, which make no edges */
} Script;

/* `recorded_cores` is how many the program was allowed. The trace must outlive the script. */
Script *script_new(const ThreadTrace *trace, int recorded_cores);
void script_free(Script *script);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Script, script_free)
