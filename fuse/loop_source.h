/* Finds the source statement that a machine loop came from. */
#pragma once

#include "binary/debug_info.h"
#include "static/cfg.h"

typedef struct {
    /* The function that holds the statement, as the last of the inlined frames that lead to it,
     * outermost first. There are none without debug information. */
    const SourceFrame *frames;
    int frame_count;
    const char *file;
    int line, column; /* of the for, while or do; 0 where not known */
    int end_line;
    uint64_t address; /* an instruction of the loop's own control, for look-ups of scope */
} LoopSource;

LoopSource loop_source_find(const Cfg *cfg, int loop);
/* True for two machine loops of one function that the compiler made of one statement. */
bool loop_source_same(const LoopSource *first, const LoopSource *second);
