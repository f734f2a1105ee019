/* An unwound sample that owns its memory, on its way to the worker. */
#pragma once

#include "fuse/regions/process_table.h"
#include "profile/profile.h"

typedef struct {
    Observation observation; /* the worker sets `is_live` */
    const Image **images;    /* of each frame; NULL in code that has no file */
    JitMap *jit_map;         /* set where some frame is in such code */
    ProcessLife *liveness;
    GArray *loaded_images;
    Branch *branches; /* the processor's record, newest first */
    size_t branch_count;
    int group;
    Cost cost;
    bool is_whole;         /* its frames reach the top */
    bool has_company;      /* other threads of its group were working too */
    bool may_have_company; /* switches are not known, but another thread had a sample lately */
    size_t bytes;          /* of memory that it holds */
} QueuedSample;

/* `frames` holds UnwoundFrame. Without `with_values` it keeps no registers or stack. */
QueuedSample *queued_sample_new(const Event *event, Process *process, const GArray *frames,
                                bool with_values);
void queued_sample_free(QueuedSample *sample);
