/* An unwound stack. */
#pragma once

#include "binary/cfi/cfi.h"
#include "sampler/unwind/image_cache.h"

typedef struct {
    const Image *image; /* NULL in code that has no file */
    uint64_t bias;
    /* The run-time address of the instruction about to run or, in a caller, one inside its call. */
    uint64_t address;
    uint64_t cfa;           /* the stack pointer before the call to this frame; 0 if not known */
    CfiRegisters registers; /* those known to be from the moment of the sample */
} UnwoundFrame;

static inline Binary *stack_frame_binary(const UnwoundFrame *frame)
{
    return frame->image ? frame->image->binary : NULL;
}
