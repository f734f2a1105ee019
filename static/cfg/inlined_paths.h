/* The facts about an inlined CFG's paths: predecessors, error exits and joins. */
#pragma once

#include "static/cfg/inlined_cfg.h"

void inlined_trace_paths(InlinedCfg *inlined, int return_block);
