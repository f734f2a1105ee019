/* What the analysis of a machine loop is told of its source statement. */
#pragma once

#include "fuse/loop_source.h"
#include "static/statement.h"

LoopStatement loop_statement_find(SourceCache *sources, const Cfg *cfg, int loop,
                                  const LoopSource *source);
