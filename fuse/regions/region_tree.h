/* The regions that samples fell in, each in its calling context. */
#pragma once

#include "fuse/regions/branch_trips.h"
#include "fuse/regions/queued_sample.h"
#include "fuse/source/code_map.h"
#include "fuse/verdict/collector.h"

typedef struct {
    const Cfg *cfg;
    int loop;
    SampledLoop *sampled_loop;
} MachineLoop;

/* What a node has gathered since the last profile was taken. */
typedef struct {
    Cost self;
    double seconds, parallel_seconds; /* with its descendants */
    guint threads;                    /* that started in it; only at the top */
} NodeWindow;

typedef struct RegionNode RegionNode;
struct RegionNode {
    RegionNode *parent;
    const Place *place; /* NULL at the root */
    /* Code that a JIT compiler made has a node for each address, and gets its name at the end. */
    JitMap *jit_map;
    uint64_t jit_address;
    guint index;
    GArray *machine_loops;             /* of MachineLoop, or NULL */
    GArray *call_lines;                /* of int: where the parent was seen to call it; or NULL */
    SampledFunction *sampled_function; /* for a hot function, or NULL */
    bool is_recursive;
    BranchTrips branch_trips;
    NodeWindow window;
};

typedef struct {
    GPtrArray *nodes;      /* of RegionNode; the root first, and parents before children */
    GHashTable *children;  /* a set of RegionNode, by parent and place */
    GHashTable *line_time; /* CodePath -> double seconds, in this window */
    GHashTable *threads;   /* the set of tids that have had a whole stack in this window */
    GHashTable *runners;   /* Place -> who has run it; only where switches are not known */
    uint64_t incomplete_stacks;
} RegionTree;

RegionTree *region_tree_new(void);
void region_tree_free(RegionTree *tree);

/* Adds a sample, shows it to the collector, and returns its innermost node. */
const RegionNode *region_tree_add(RegionTree *tree, CodeMap *code, Collector *collector,
                                  const QueuedSample *sample);
void region_tree_start_window(RegionTree *tree);
