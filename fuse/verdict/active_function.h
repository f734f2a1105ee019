/* A function that a sample is in, as the search for tasks sees it. */
#pragma once

#include "fuse/evidence/observation.h"
#include "fuse/source/code_map.h"

/* Where a sample lies in a function. */
typedef struct {
    const Place *place;
    int frame; /* the outermost that runs it */
    bool is_recursive;
    const Place *part; /* the call or loop of its own that the sample is in, or NULL */
    bool is_in_call;   /* that part has a frame of its own */
    uint64_t jump;     /* where it gave `frame` away by a tail call, or 0 */
} ActiveFunction;

typedef struct {
    CfgCache *cfgs;
    struct ModelCache *models;
} TaskExaminer;
