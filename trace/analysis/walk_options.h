/* How one window of a trace is to be analysed. */
#pragma once

#include "static/ir/latency.h"
#include "trace/analysis/shadow.h"

typedef struct {
    /* Memory from here up to a loop's frame is stack. It follows the calls down where it is 0. */
    uint64_t stack_bottom;
    ByteRange thread_locals, own_thread_locals; /* all, and the executable's */
    const Latencies *latencies;
    /* Set where the window starts at the header of a loop whose entry was seen earlier. */
    const Watch *resumed;
    ChangedBytes changed;
    void *context;
    /* It starts at an entry, and goes through all that follow, however many and long they are. */
    bool is_exhaustive;
} WalkOptions;
