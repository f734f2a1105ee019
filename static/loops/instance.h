/* One execution of a loop: its code specialised to the values that a sample gave, or to none.
 *
 * Branches that those values decide are pruned, which leaves one of the versions, peels and
 * remainders that a compiler wrote. Values become linear forms in the loops' counters. Narrow
 * counters are taken not to wrap, as the languages allow. */
#pragma once

#include "static/loops/binding.h"
#include "static/loops/linear.h"

/* What is worked out about one value of the loop, each part on first use. */
typedef struct {
    const Linear *form;
    int varies_in;          /* the deepest loop in which it changes, plus two; 0 until asked */
    bool is_assumed_stable; /* a load that was taken to give the same throughout some loop */
} ValueFacts;

typedef struct {
    bool is_induction;
    Linear start, step;
} Induction;

/* The last iteration that starts is number numerator / divisor, rounded down, counting from 0. */
typedef struct {
    bool is_known;
    bool is_counted;
    Linear numerator;
    int64_t divisor;
    Condition goes_on;  /* what the exit test finds while the loop runs */
    int exit_block;     /* the one that counts; NO_BLOCK if there are several */
    int counting_block; /* that one, or any of them */
    bool tests_first;   /* the last iteration only finds that it should not run */
    int early_exit;     /* a block that may leave sooner, depending on data; or NO_BLOCK */
    int64_t last_bound; /* UNBOUNDED where not known */
} Trips;

typedef struct {
    const Graph *graph;
    const InlinedCfg *inlined;
    const LoopForest *forest;
    int loop;
    IndexRange values;
    Binding *binding;     /* or NULL */
    GHashTable *unstable; /* the loads that the loop's own stores may change, or NULL */
    /* The sample did not tell where the loop started, so the instance starts at the sample. */
    bool is_partial;
    int64_t sampled_iteration; /* -1 where not known */

    ValueFacts *facts;
    int settled; /* the position up to which `is_live` is final */
    bool has_inductions;
    bool *is_live;            /* by position in the loop */
    GHashTable *outer_forms;  /* of the values from before the loop */
    GHashTable *inductions;   /* by phi */
    GHashTable *stable_loads; /* the first load from each unchanging address */
    Trips *trips;             /* by loop */
    GPtrArray *allocations;
} Instance;

Instance *instance_new(const Graph *graph, int loop, Binding *binding, GHashTable *unstable);
void instance_free(Instance *instance);

/* Error paths are not live. */
bool instance_block_is_live(const Instance *instance, int block);
bool instance_edge_is_live(Instance *instance, int from, int to);
/* Whether a phi's argument can arrive. */
bool instance_arm_is_live(Instance *instance, ValueId phi, int index);
/* Runs in every iteration of `loop`, and in every iteration of the loops between. */
bool instance_always_runs(Instance *instance, int block, int loop);
/* Whether one iteration can run a block and then a later one. */
bool instance_block_reaches(Instance *instance, int from, int to);

/* A value as a block sees it, with the header phis of the loops around that block as atoms. */
Linear instance_form(Instance *instance, ValueId id, int block);
/* The same form with counters for the induction variables of constant step. */
Linear instance_resolve(Instance *instance, Linear form);
/* Whether equal arguments give a value equal results. */
bool instance_is_function(const Instance *instance, ValueId id);
bool instance_atom_varies(Instance *instance, Atom atom, int loop);
bool instance_form_varies(Instance *instance, const Linear *form, int loop);
Interval instance_range(Instance *instance, const Linear *resolved);
Interval instance_atom_range(Instance *instance, Atom atom);

const Induction *instance_induction(Instance *instance, ValueId phi);
/* Works out where the loop's induction variables started from where the sample found them. */
void instance_rewind(Instance *instance);
const Trips *instance_trips(Instance *instance, int loop);
/* The last iteration of a loop in which one of its blocks can run. */
int64_t instance_last_iteration(Instance *instance, int loop, int block);
/* The iterations of a loop when the instance's own is `progress` (0 to 1) of the way through, and
 * those between are half-way; NAN where not known. */
double instance_mean_trips(Instance *instance, int loop, double progress);

static inline ValueFacts *instance_facts(const Instance *instance, ValueId id)
{
    return &instance->facts[id - instance->values.begin];
}

/* Whether pruning has finished with a loop's blocks. Until then, the loop has no induction
 * variables or trip count. */
static inline bool instance_is_settled(const Instance *instance, int loop)
{
    return instance->forest->loops[loop].end <= instance->settled;
}

static inline int instance_loop_of(const Instance *instance, ValueId id)
{
    return instance->forest->loop_of[graph_value(instance->graph, id)->block];
}

static inline bool instance_has_loop(const Instance *instance, int outer, int inner)
{
    return inner != NO_LOOP &&
           loop_contains(instance->forest, outer, instance->forest->loops[inner].header);
}
