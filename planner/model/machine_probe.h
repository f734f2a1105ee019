/* Measures the host's parallel costs. */
#pragma once

#include "profile/machine.h"

#include <stdbool.h>

int machine_allowed_cores(void);
/* Replaces the figures in `machine` by the host's. Returns false where other work kept the
 * threads from running together, in which case the figures that need them to are estimates. */
bool machine_measure(MachineModel *machine);
