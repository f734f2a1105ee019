/* Where each instruction lies among the tasks that a patch would make, and what a trace finds out
 * about those tasks. */
#pragma once

#include "static/ir/abi.h"

#include <glib.h>
#include <stdbool.h>

/* One statement that would be a task. */
typedef struct {
    bool waits; /* something after it conflicts with it, or with an earlier one of its group */
    uint64_t overlaps; /* how often a later task began before it had been waited for */
} SpawnTally;

/* The tasks that have the same number of tasks around them. */
typedef struct {
    uint64_t count, largest;
} DepthTally;

typedef struct {
    int spawn;
    bool is_anti, is_flow;
    uint64_t address, instruction; /* of the later access; the address is 0 for state */
    uint64_t entry, frame_top;     /* of the function that was running */
    const char *routine;           /* whose state it is, or NULL */
} Race;

/* One function of the source. Sizes are in instructions. */
typedef struct {
    SpawnTally *spawns;
    int spawn_count;
    GHashTable *atomics;       /* the set of the ELF addresses of updates that would be atomic */
    GHashTable *copied_stores; /* and of stores to an array of which each task has a copy */
    bool has_race, was_abandoned;
    Race race; /* the first */
    uint64_t calls, work, saved,
        largest_call; /* of outermost calls; `saved` is off the critical path */
    uint64_t contended, stack_bytes;
    GArray *depths; /* of DepthTally */
    /* While a call is under way. */
    int open_calls, open_tasks;
    uint64_t lag;
} TaskTally;

typedef enum { SCOPE_OF_CALL, SCOPE_OF_GROUP, SCOPE_OF_TASK } ScopeKind;

/* A call of the function, a run of its statements that ends in a wait, or a task in that run. */
typedef struct {
    TaskTally *tally;
    uint64_t instance; /* as in a SourceFrame */
    ScopeKind kind;
    int first, count; /* its spawns */
    bool is_loop;
    bool lasts; /* until the call returns, because the compiler may have made a jump of its end */
} Scope;

/* The scopes around an instruction, outermost first. Inlining makes more than three. */
typedef struct {
    bool is_anchor; /* a branch or a call, which a compiler does not move among other statements */
    int call_place; /* tells apart the calls that a task's own statement makes; otherwise 0 */
    int length;
    Scope scopes[];
} Route;

static inline bool scopes_are_same(const Scope *first, const Scope *second)
{
    return first->instance == second->instance && first->first == second->first &&
           first->kind == second->kind && first->tally == second->tally;
}

static inline bool routes_are_alike(const Route *first, const Route *second)
{
    bool are_alike = first->length == second->length;
    for (int i = 0; are_alike && first != second && i < first->length; i++)
        are_alike = scopes_are_same(&first->scopes[i], &second->scopes[i]);
    return are_alike;
}

typedef struct {
    uint64_t work;
    uint64_t arguments[ABI_INTEGER_ARGUMENTS];
} CallSample;

enum { SIZE_CLASSES = 64, SAMPLES_IN_CLASS = 32 };

/* The calls whose work has the same highest bit. */
typedef struct {
    uint64_t count;
    CallSample samples[SAMPLES_IN_CLASS];
} SizeClass;

typedef struct {
    int64_t offset;
    uint64_t size;
} FrameRange;

/* A machine function that holds copies of such functions. */
typedef struct {
    uint64_t entry;     /* the ELF's address */
    GHashTable *routes; /* by ELF address; an instruction without a line has none */
    GPtrArray *tallies; /* of TaskTally */
    /* The source answers for a function's own variables. These ranges, counted from the top of the
     * frame, hold those of the functions that it was inlined into. */
    GArray *outer_variables;
    bool checks_pointers; /* into any part of the frame */
    TaskTally *copier;    /* the one that has copied stores, or NULL */
    SizeClass sizes[SIZE_CLASSES];
} TaskHost;
