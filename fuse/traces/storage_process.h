/* A stopped process as the search for names sees it: words, heap blocks and frames. */
#pragma once

#include "binary/dwarf/frame_variables.h"
#include "fuse/traces/stopped_process.h"

typedef struct {
    StoppedProcess stopped;
    FrameReader reader;
    GArray *frames; /* of StackFrame, innermost first */
    struct CachedPage *pages;
    uint64_t work; /* done so far, in steps of some 50 ns: the clock of every budget */
} ProcessView;

void process_view_init(ProcessView *process, const StoppedProcess *stopped);
void process_view_clear(ProcessView *process);
/* 0 where it cannot be read. */
uint64_t process_word(ProcessView *process, uint64_t address);
bool process_can_read(ProcessView *process, uint64_t address);
const LoadedImage *process_image_at(const ProcessView *process, uint64_t address);
bool image_is_users(const LoadedImage *image);
bool process_stack_holds(const ProcessView *process, uint64_t address);
/* The usable size of the block that glibc's malloc returned at this address, or 0. */
uint64_t process_block_size(ProcessView *process, uint64_t address);

/* A loop's place among the frames. */
typedef struct {
    LoopScope scope;
    const StackFrame *live; /* its frame as it is now, or NULL once its function has returned */
    unsigned first_caller;  /* past the last frame where the callers are gone too */
} LoopSite;

LoopSite process_locate_loop(ProcessView *process, const LoopFrame *loop);
