/* Finds the frames of a sample. */
#pragma once

#include "sampler/unwind/address_space.h"
#include "sampler/unwind/stack_history.h"

typedef struct {
    AddressSpace *space;
    StackHistory *history;
    pid_t live_tid; /* the sampled thread, if its memory may be read; else 0 */
} UnwindTarget;

/* Fills `frames` with at least one UnwoundFrame, innermost first. Returns whether they reach the
 * thread's outermost frame. */
bool unwind_sample(const UnwindTarget *target, const SampleEvent *sample, GArray *frames);
