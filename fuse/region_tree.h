/* The regions that samples fell in, each in its calling context. */
#pragma once

#include "fuse/branch_trips.h"
#include "fuse/code_map.h"
#include "fuse/judge.h"
#include "fuse/queued_sample.h"

typedef struct {
    const Cfg *cfg;
    int loop;
    LoopCase *loop_case;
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
    GArray *machine_loops; /* of MachineLoop, or NULL */
    GArray *call_lines;    /* of int: where the parent was seen to call it; or NULL */
    TaskCase *task_case;   /* for a hot function, or NULL */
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

/* Adds a sample, shows it to the judge, and returns its innermost node. */
const RegionNode *region_tree_add(RegionTree *tree, CodeMap *code, Judge *judge,
                                  const QueuedSample *sample);
void region_tree_start_window(RegionTree *tree);
