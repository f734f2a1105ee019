/* What the files of this folder share. */
#pragma once

#include "static/recurrences/carried_name.h"
#include "static/recurrences/recurrence.h"
#include "static/recurrences/reduction.h"

typedef struct {
    Dataflow *dataflow;
    Instance *instance;
    const Graph *graph;
    GArray *sites;
    const LoopStatement *statement;
} Finder;

/* compiler_made.c: whether a phi that seems to carry a value is the compiler's doing. */
bool is_compilers_own(Finder *finder, ValueId phi, int loop);
bool only_crosses_header(const Finder *finder, ValueId phi);

/* last_value.c: for a variable that the loop sets and never reads. RECURRENCE_FLOW if it is
 * not one. */
RecurrenceKind kind_of_setting(Finder *finder, const Closure *closure, Recurrence *recurrence);

/* Calls and returns are only assumed to read their registers. */
typedef enum {
    READ_SURELY = 1,
    READ_BY_RETURN = 2,
    READ_AS_RESULT = 4, /* moved from another place to the result register, so hardly by chance */
} LaterRead;

/* last_value.c: how the code after the loop reads a value that `phi` carries. */
unsigned later_reads(const Finder *finder, ValueId id, ValueId phi);

/* partial_total.c: whether anything sees a total before it is complete. */
bool shows_partial_total(const Finder *finder, const Closure *closure, ReductionKind kind);

static inline bool may_be_source_variable(const Finder *finder, ValueId phi)
{
    return graph_phi_loop(finder->graph, phi) == finder->instance->loop &&
           (!finder->statement->line || carried_name(finder->graph, phi, finder->statement));
}

static inline AccessSite *site_of(const Finder *finder, ValueId access)
{
    for (int i = 0; i < (int)finder->sites->len; i++)
        if (site_at(finder->sites, i)->value == access)
            return site_at(finder->sites, i);
    return NULL;
}

static inline bool is_invariant(Finder *finder, ValueId id, int loop)
{
    return !range_contains(graph_loop_values(finder->graph, loop), id) ||
           !instance_atom_varies(finder->instance, id, loop);
}
