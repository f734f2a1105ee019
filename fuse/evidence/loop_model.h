/* What the code alone says of one machine loop. */
#pragma once

#include "fuse/evidence/static_result.h"

/* What a trace of the loop need not ask again, and what it must. Arrays are of ELF addresses. */
typedef struct {
    uint64_t followed;  /* a bit for each Location whose carried value is not classified */
    GArray *classified; /* the accesses of the slots and globals that are */
    /* Where the loop keeps its index in memory: the stores, and the interned names. */
    GArray *index_stores;
    GPtrArray *index_names;
    GArray *free_instructions;
    uint64_t exit_test;     /* the branch of an early exit, or 0 */
    GArray *early_branches; /* every branch that leaves before the count is done */
    GArray *early_targets;  /* where only those lead */
    GArray *late_targets;   /* where none of them does */
} TraceHints;

typedef struct {
    int loop; /* in the graph; NO_LOOP where it cannot be analysed */
    Unrolling unrolling;
    double trips; /* the source's, or NAN */
    double work;  /* instructions per source iteration */
    /* Vector code outside any loop of its own does some of its iterations. */
    bool has_straight_copy;
    /* Data decides whether some of its accesses meet, so any two iterations alone may. */
    bool has_computed_pairs;
    bool recurses;    /* so only a run shows how much stack it takes */
    bool has_handler; /* it may catch an exception within an iteration */
    StaticResult static_result;
    TraceHints hints;
} LoopModel;

/* It is counted by reference. `kept`, if given, receives the analysis that was made, or NULL. */
LoopModel *loop_model_new(const Graph *graph, int cfg_loop, const LoopStatement *statement,
                          LoopAnalysis **kept);
LoopModel *loop_model_ref(const LoopModel *model);
void loop_model_unref(LoopModel *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LoopModel, loop_model_unref)

bool loop_model_is_carried(const LoopModel *model);
/* The source's trip count for an instance, or NAN. */
double loop_model_trips(const LoopModel *loop, const LoopAnalysis *analysis);
