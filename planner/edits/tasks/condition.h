/* Spells the cut-off below which a recursion makes no tasks. */
#pragma once

#include "planner/edits/tasks/tasking.h"
#include "profile/finding.h"

/* Its strings are interned. */
typedef struct {
    const char *test;            /* on which calls are spawned, or NULL */
    const char *counter, *depth; /* each thread's level of tasks, and a call's own; or NULL */
    bool has_serial_copy;
} SpawnCondition;

/* Without a parameter that tells a call's size, each thread counts the tasks that it is inside, and
 * the counter's declaration is appended to `edits`. False, with a refusal, where that cannot be. */
bool condition_choose(Tasking *tasking, const Cutoff *cutoff, SpawnCondition *chosen,
                      GArray *edits);
