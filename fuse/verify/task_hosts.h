/* Finds the machine functions that hold a function with planned tasks, inlined or not, and places
 * each of their instructions among those tasks. */
#pragma once

#include "profile/task_layout.h"
#include "static/code.h"
#include "trace/inspector.h"

typedef struct {
    const TaskLayout *layout;
    TaskTally tally;
    const char *gap; /* why its calls cannot all be told apart, or NULL */
} TaskedFunction;

/* Appends the Cfgs that hold its code and are not yet in `cfgs`, and lists its atomic updates. */
void task_hosts_find(CfgCache *cache, Binary *binary, TaskedFunction *function, GPtrArray *cfgs);
/* `functions` is of TaskedFunction. */
TaskHost *task_host_new(const Cfg *cfg, const GPtrArray *functions);
void task_host_free(TaskHost *host);
/* Whether a host is a function's own code, rather than that of one which it was inlined into. */
bool task_host_starts(const Cfg *cfg, const TaskedFunction *function);
