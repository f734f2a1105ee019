/* Gathers the obligations of a source loop or a recursion from all the evidence, and has them
 * decided. */
#pragma once

#include "fuse/evidence/sampled_entries.h"
#include "fuse/traces/traced_loop.h"

/* One of the machine loops that the compiler made of a source loop, in one calling context. */
typedef struct {
    double seconds;
    const LoopModel *model; /* NULL where it was too cold to analyse */
    const SampledEntries *samples;
    const TracedLoop *trace; /* or NULL */
    const char *obstacle;    /* why a trace may have settled nothing, or NULL */
} LoopEvidence;

Finding loop_conclude(const LoopEvidence *copies, int count);
/* Adds what the code and a trace say together of one machine loop. */
void loop_add_traced(const LoopModel *model, const TracedLoop *trace, GArray *obligations);

typedef enum { NEEDS_NOTHING, NEEDS_VALUES, NEEDS_TRACE } Need;

/* What would settle a machine loop, or give its figures, beyond the samples so far. */
Need loop_need(const LoopModel *model, const SampledEntries *samples);

/* A blank finding where there is nothing to say. */
Finding recursion_conclude(const TracedLoop *trace, const char *obstacle);
