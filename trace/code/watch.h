/* What a trace is asked about, and what it answers. Addresses are those of the running program. */
#pragma once

#include "common/verdict.h"
#include "trace/code/routes.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* One machine loop, or the calls of one function. Its arrays are of uint64_t. */
typedef struct {
    uint64_t header; /* a function's entry */
    bool is_function;
    TaskHost *host;        /* for a function whose planned tasks are checked instead of its calls */
    GArray *entries;       /* the instructions outside the loop that lead to its header */
    GArray *inner_latches; /* those that lead there for an inner loop with the same header */
    GArray *header_copies; /* instructions that start an iteration as the header does */
    GArray *part_ends;     /* those of them that do so after an inner latch too */
    GArray *exits;         /* where it goes on after the loop */
    uint64_t followed;     /* a bit for each Location that static analysis could not classify */
    uint64_t exit_test;    /* a branch that the next iteration has to wait for, or 0 */
    bool is_wanted;
    bool was_skipped;       /* it was wanted, but some of it ran unwatched */
    bool is_carried;        /* known to be, so that its critical path is worth measuring */
    uint64_t timing_budget; /* the instructions that one attempt at that may take; 0 for none */
    /* How often a trace has passed one of its entries or exits, and the latest such exit. */
    uint64_t passes, passed_exit;
} Watch;

enum { NO_REGISTER = -1 };

/* The stack and frame pointers at a loop's header. */
typedef struct {
    uint64_t stack_pointer, frame_pointer;
} FrameBase;

/* Every time that one instruction touched what another had touched in an earlier iteration. An
 * access in the C library or the like counts as the call that led to it. An output dependence has
 * one for each sink, with the first of its sources. */
typedef struct {
    DependenceKind kind;    /* flow, anti, output or state */
    uint64_t source, sink;  /* the source is 0 where it ran between two windows */
    uint64_t anchor;        /* the sink, or the call in the loop's own function that led to it */
    const char *routine;    /* that the sink is in, for state */
    bool is_in_internal_io; /* in Fortran's, whose units come from a pool */
    int location;           /* a register, or NO_REGISTER */
    uint64_t address;       /* the first byte in conflict */
    uint64_t lowest, highest;
    FrameBase frame;
    uint64_t count, iterations, last_iteration;
    bool recurs; /* its source ran in this window, and not only in the first iteration */
    uint32_t least_distance, most_distance; /* 0 where not known */

    /* What became of the value in a flow. */
    bool is_used;  /* otherwise than by folding other values into it */
    uint8_t folds; /* a bit for each ReductionKind */
    bool returns_home;
    bool source_rewrites; /* its block reads the place just before */

    /* For an output dependence. */
    bool was_read; /* the overwritten value had served its own iteration */
    uint64_t first_byte, first_byte_in_frame; /* in the latest iteration */
    uint64_t fixed_starts; /* iterations that began at the same byte as the one before */
    bool is_read_after;    /* code after the loop read what the last iteration left */
    bool leaves_leftovers; /* or what an earlier one did */
} Conflict;

/* An instruction that put a carried value back where it came from. A register has one too, under
 * its Location plus one. */
typedef struct {
    uint8_t folds;
    bool only_steps; /* by a constant, in the loop's own frame or code */
    bool is_guarded; /* it keeps an extreme, by running only when there is a new one */
    bool overwrites; /* it also stored something else over a carried value */
} CarriedUpdate;

/* One call of a function and the next that it made. */
typedef struct {
    uint64_t first, second;
    uint64_t independent, dependent; /* how often */
    uint64_t overwriting; /* how often of those only by a store whose value neither read */
    Conflict conflict;    /* the first that made them dependent */
    Conflict reuse;       /* one that a copy for each call removes; `count` may be 0 */
} CallPair;

/* What one window of a trace showed of one Watch. Iterations are the machine's. */
typedef struct {
    const Watch *watch;
    guint number;
    uint64_t iterations;           /* seen from start to end */
    uint64_t compared;             /* of those, the ones that had an earlier one to conflict with */
    uint64_t entries, entry_trips; /* the entries that were seen whole, and their iterations */
    uint64_t instructions, shortest, longest; /* of those iterations */
    GArray *exit_branches;                    /* of uint64_t */
    uint64_t exit_target;                     /* where an entry ended between windows, or 0 */
    double estimated_trips;                   /* of that entry, if it was followed from its start */
    GPtrArray *conflicts;                     /* of Conflict */
    GHashTable *updates;                      /* instruction -> Update */
    bool is_carried;                          /* some flow was used */
    bool was_abandoned;      /* an entry was left by a throw, a longjmp or the thread's end */
    bool frees_shared;       /* it freed a block that an earlier iteration may have read */
    uint64_t stack_bytes;    /* the most that its calls took */
    bool has_lost_conflicts; /* there were too many to keep or to follow */

    /* Cycles, summed over the timed iterations: each one's own critical path, and what it added to
     * the critical path of the loop. */
    uint64_t timed_iterations, timed_runs;
    double critical_cycles, recurrence_cycles;

    /* For a function: its pairs of calls, and the instructions of its largest whole call. */
    GArray *pairs; /* of CallPair */
    uint64_t work, span;
} WatchResult;

WatchResult *watch_result_new(const Watch *watch);
void watch_result_free(WatchResult *result);

static inline bool addresses_have(const GArray *addresses, uint64_t address)
{
    for (guint i = 0; addresses && i < addresses->len; i++)
        if (g_array_index(addresses, uint64_t, i) == address)
            return true;
    return false;
}
