/* Catches a loop at its entry, where its bounds are still in registers, and counts the iterations
 * of one whose length no value tells. */
#pragma once

#include "fuse/probe_hit.h"
#include "fuse/probe_rig.h"

enum { ENTRY_ROUNDS = 6 };

/* Whether samples have left the loop without a whole instance, or without a trip count. */
bool entry_is_wanted(const Sighting *sighting);
bool entry_start(const Sighting *sighting, Rig *rig);
bool entry_is_over(Rig *rig);
/* The rig must be stopped. */
void entry_finish(Sighting *sighting, const Examiner *examiner, Rig *rig);
