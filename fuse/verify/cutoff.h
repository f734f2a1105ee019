/* Chooses where a recursion should stop making tasks, from the sizes of the calls in a run. */
#pragma once

#include "fuse/verify/task_hosts.h"

/* `host` and its `cfg` are the function's own code, or both NULL. Sets `largest` to the
 * instructions of the largest task that is left undivided. */
Cutoff cutoff_choose(const TaskedFunction *function, const TaskHost *host, const Cfg *cfg,
                     uint64_t *largest);
