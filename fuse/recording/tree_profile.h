/* Writes a region tree out as a profile. */
#pragma once

#include "fuse/recording/run_clock.h"
#include "fuse/regions/region_tree.h"

/* The totalled profile of the tree's present window, with the collector's findings. `region_ids`,
 * an array of guint, gets the id of the region that stands for each node. */
Profile *tree_profile(const RegionTree *tree, Collector *collector, const RunTimes *times,
                      GArray *region_ids);
