/* Finds the source statement that a machine loop came from. */
#pragma once

#include "binary/dwarf/debug_info.h"
#include "fuse/source/loop_lines.h"
#include "static/code.h"

/* Nests deeper than this come from the jumps of an interpreter or a state machine. */
enum { LOOP_DEPTH_LIMIT = 16 };

/* Machine loops of one function come from the same statement where their last frame's instance,
 * their line and their nesting are the same. */
typedef struct {
    /* The function that holds the statement, as the last of the inlined frames that lead to it,
     * outermost first. There are none without debug information. */
    const SourceFrame *frames;
    int frame_count;
    const char *file;
    int line; /* of the for, while or do; 0 where not known */
    int end_line;
    int column;       /* of its test; 0 where not known */
    int nesting;      /* how many loops around it are on the same line */
    uint64_t address; /* of its header */
} LoopSource;

LoopSource loop_source_find(SourceCache *sources, const Cfg *cfg, int loop);
/* The same, for a caller that has the sources of the loops around it, outermost first. */
LoopSource loop_source_within(SourceCache *sources, const Cfg *cfg, int loop,
                              const LoopSource *outer, int outer_count);
