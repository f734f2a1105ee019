/* What the machine code alone says of a function's loops. */
#pragma once

#include "fuse/source/loop_source.h"
#include "profile/finding.h"

typedef struct {
    LoopSource source;
    int depth;
    int unrolling;                    /* source iterations in one of the machine's */
    Finding finding;                  /* with the figures of one source iteration */
    GPtrArray *inductions, *accesses; /* of text */
} LoopReport;

/* Returns an array of LoopReport, outer loops first, which frees its elements. `graph`, if given,
 * receives the value graph as text. */
GArray *loop_reports_new(CfgCache *cfgs, SourceCache *sources, const Cfg *cfg, char **graph);
