/* A compiler may cut one entry of a source loop into parts that run one after another: a peeled
 * iteration, the halves of a split loop, a vector body and its remainder. A check of each machine
 * loop alone would miss a conflict between two of them. */
#pragma once

#include "fuse/evidence/copies.h"

typedef struct {
    int head;         /* the inlined CFG's block where the entry starts */
    bool *has_block;  /* by block of the inlined CFG */
    GArray *siblings; /* of int: the function's other loops among them */
    /* The loop joins iterations, and the others touch only what it touches, in the same way. */
    bool is_remainder;
    bool ends_in_remainder; /* and they all follow it */
} Parts;

/* `copies` has every LoopCopy of the statement. NULL where the machine loop is all there is, or
 * where an earlier one speaks for it. */
Parts *parts_find(const Graph *graph, const LoopModel *model, const LoopCopy *copy,
                  const GArray *copies);
void parts_free(Parts *parts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Parts, parts_free)
