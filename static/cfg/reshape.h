/* Changes to a graph that keep its paths, and give back the loops that the source had. */
#pragma once

#include "static/cfg/blocks.h"

/* Appends a block, and gives where its successors are to be written. */
int *cfg_add_block(Cfg *cfg, CfgBlock block, int successor_count);

/* Each makes at most one change, after which the forest is out of date, and says whether it did. */
bool cfg_split_side_entries(Cfg *cfg);
bool cfg_rejoin_threaded_loop(Cfg *cfg);
bool cfg_separate_nest(Cfg *cfg, GPtrArray *arenas);
