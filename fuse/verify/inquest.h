/* One loop or recursion of the source under `verify`, and what the run makes of its findings. */
#pragma once

#include "fuse/verify/copy_check.h"
#include "fuse/verify/verifier.h"

typedef struct Inquest {
    VerifyGoal goal;
    GPtrArray *checks; /* of CopyCheck */
    bool is_loaded;    /* its own build was */
    bool is_refuted;
    const char *gap;
} Inquest;

/* Whether what has been seen so far overturns the goal's finding, or settles it as carried. */
bool inquest_finds_witness(const Inquest *inquest);
/* Why no further trace could make it pass, or NULL. */
const char *inquest_dead_end(const Inquest *inquest);
VerifyOutcome inquest_outcome(const Inquest *inquest);
/* Adds the run to what is known of one of the goal's calling contexts. */
void inquest_revise(const Inquest *inquest, Finding *finding);
