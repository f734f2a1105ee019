/* Finds all the code that one loop of the source became, whether or not it was ever sampled. */
#pragma once

#include "fuse/evidence/loop_model.h"
#include "fuse/source/loop_lines.h"
#include "profile/profile.h"

typedef struct {
    const Cfg *cfg;
    int loop; /* NO_LOOP where the compiler left no loop, and then `address` is in its body */
    LoopStatement statement;
    uint64_t address;
    uint64_t instance; /* of the function that holds it, as in a SourceFrame */
} LoopCopy;

/* Returns an array of LoopCopy that the caller unrefs, or NULL if the search would go on past a
 * time by own_seconds(). A loop that shares its line with an outer one is not found. */
GArray *loop_copies_find(CfgCache *cfgs, SourceCache *sources, Binary *binary, const Site *site,
                         double deadline);
/* Whether obligations leave nothing open, and ask for no more than a finding has. */
bool obligations_confirm(const GArray *obligations, const Finding *finding);
