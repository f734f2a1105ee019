/* What the analysis of a machine loop is told of its source statement. */
#pragma once

#include "fuse/source/loop_source.h"
#include "static/code.h"

LoopStatement loop_statement_find(SourceCache *sources, const Cfg *cfg, int loop,
                                  const LoopSource *source);
