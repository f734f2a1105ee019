/* Recognises a value that a loop only folds other values into. */
#pragma once

#include "common/verdict.h"
#include "static/loops/dataflow.h"

/* Everything in a loop that is computed from one header phi or load. */
typedef struct {
    Dataflow *dataflow;
    int loop;
    ValueId source;
    GArray *members; /* of ValueId, the source first */
    GHashTable *is_member;
    GArray *stores;  /* of ValueId: those that reduction_of() accepted */
    GArray *reloads; /* of ValueId: members that load the running value from where it is stored */
    ValueId flag;    /* a header phi that is set whenever a new extreme is found, or NO_VALUE */
    ValueId update;  /* the first member that computes something */
} Closure;

/* False where there are too many members for a reduction. */
bool closure_init(Closure *closure, Dataflow *dataflow, int loop, ValueId source);
bool closure_add_reload(Closure *closure, ValueId load);
void closure_clear(Closure *closure);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Closure, closure_clear)

static inline bool closure_has(const Closure *closure, ValueId id)
{
    return g_hash_table_contains(closure->is_member, GINT_TO_POINTER(id));
}

/* The one operator that every member applies, if nothing else reads the running value. It may be
 * stored back where a load found it or, for a phi, to one fixed place. */
ReductionKind reduction_of(Closure *closure);
