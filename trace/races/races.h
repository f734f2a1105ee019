/* Finds the accesses that would race if some calls were tasks, at any depth of recursion. */
#pragma once

#include "trace/code/code.h"

typedef struct Races Races;

/* What a block's accesses are judged by. */
typedef struct {
    int depth; /* of calls */
    uint64_t instructions, stack_bottom;
    uint64_t program_site; /* the address of the call that led into a library's code, or 0 */
    bool is_muted, scans;
} RaceScene;

/* The ranges are those of a WalkOptions. */
Races *races_new(ByteRange thread_locals, ByteRange own_thread_locals);
void races_free(Races *races);

/* For a block that starts a watch's TaskHost. */
void races_enter(Races *races, const Watch *watch, const RaceScene *scene, const TraceBlock *block,
                 const uint64_t *record);
/* For any call that ends. */
void races_leave(Races *races, int depth, uint64_t instructions, bool is_abandoned);
/* Stands in for races_block() where a plain block would change no stamp and no scope. */
bool races_skip(Races *races, const BlockNote *note, const uint64_t *record, int depth,
                bool is_muted);
void races_block(Races *races, const RaceScene *scene, const BlockNote *note,
                 const uint64_t *record);
/* What a library or the kernel does for the call at `site`. */
void races_touch(Races *races, ByteRange range, bool writes, uint64_t site);
void races_order(Races *races, uint64_t cell, const char *routine, uint64_t site);
void races_renew(Races *races, ByteRange range, bool is_allocation);
/* False where the block's size is not known, since it was allocated before the trace began. */
bool races_release(Races *races, uint64_t block, uint64_t site);

/* The outermost watch that is under way and wanted, or NULL. */
const Watch *races_outermost(const Races *races);
bool races_hold(const Races *races, const Watch *watch);
bool races_are_full(const Races *races, size_t capacity);
