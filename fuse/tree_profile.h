/* Writes a region tree out as a profile. */
#pragma once

#include "fuse/region_tree.h"
#include "fuse/run_clock.h"

/* The totalled profile of the tree's present window, with the judge's findings. `region_ids`, an
 * array of guint, gets the id of the region that stands for each node. */
Profile *tree_profile(const RegionTree *tree, Judge *judge, const RunTimes *times,
                      GArray *region_ids);
