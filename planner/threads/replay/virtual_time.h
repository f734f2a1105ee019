/* Replays a script on any number of cores, giving each thread a clock of its own. */
#pragma once

#include "planner/threads/replay/script.h"
#include "planner/threads/replay/virtual_machine.h"

VirtualRun *virtual_run(const Script *script, const VirtualMachine *machine);
void virtual_run_free(VirtualRun *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VirtualRun, virtual_run_free)
/* What a thread does while a step of some kind makes it wait. */
Activity activity_of_wait(uint32_t kind, uint32_t flags);
double virtual_seconds(const Script *script, const VirtualMachine *machine);

/* The friction with which a replay on `cores` takes `seconds`, as far as wake-ups can explain it.
 */
double virtual_fit_friction(const Script *script, int cores, double seconds);
