/* What decides which way a loop goes and which addresses it touches: the backward slice of its
 * branches and addresses. Two entries that agree on these do the same accesses in the same order,
 * whatever their other data. */
#pragma once

#include "static/loops/binding.h"

typedef struct {
    Graph *graph;
    GArray *inputs; /* of ValueId, from before the loop */
    /* The ELF addresses of the instructions that load the rest. It also has those that read a
     * global or an exposed slot, which a stray pointer could change. */
    GArray *loads;
    bool has_only_inputs;
} Steering;

/* For the blocks that `blocks` marks, from `head` on; without it, for the loop that `head` heads.
 * NULL where they call code that may do anything, or that steers by data of its own. */
Steering *steering_new(const Graph *graph, int head, const bool *blocks);
void steering_free(Steering *steering);

/* Mixes the inputs' values into `digest`. False where the binding lacks one. */
bool steering_digest(const Steering *steering, Binding *binding, uint64_t *digest);
