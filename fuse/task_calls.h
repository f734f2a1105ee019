/* Turns the pairs of machine calls that rehearsals saw into calls of the source, which a compiler
 * may have inlined into each other, copied or made into a loop, and picks those to spawn. */
#pragma once

#include "profile/finding.h"
#include "static/task_rehearsal.h"

typedef struct {
    GArray *tasks; /* of Task, without callees; NULL where no call can be spawned */
    uint64_t trials;
    double most_branching;
    int reuse_line;     /* where the caller replaces what it gave a call, or 0 */
    char *objection;    /* a dependence that was seen, or NULL */
    bool are_dependent; /* so is every call that another followed */
} RecursiveCalls;

RecursiveCalls recursive_calls_of(const RecursionFacts *facts);
void recursive_calls_clear(RecursiveCalls *calls);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RecursiveCalls, recursive_calls_clear)
