/* What the files that classify a loop's header phis share. */
#pragma once

#include "static/carried_name.h"
#include "static/recurrence.h"
#include "static/reduction.h"

typedef struct {
    Dataflow *dataflow;
    Instance *instance;
    const Graph *graph;
    GArray *sites;
    const LoopStatement *statement;
} Finder;

/* recurrence_compiler.c: whether a phi that seems to carry a value is the compiler's doing. */
bool is_compilers_own(Finder *finder, ValueId phi, int loop);
bool only_crosses_header(const Finder *finder, ValueId phi);

/* recurrence_setting.c: for a variable that the loop sets and never reads. RECURRENCE_FLOW if it is
 * not one. */
RecurrenceKind kind_of_setting(Finder *finder, const Closure *closure, Recurrence *recurrence);

/* recurrence_partial.c: whether anything sees a total before it is complete. */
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

/* Calls are assumed to read every argument register, so only other readers count here. */
static inline bool is_surely_read_after(const Finder *finder, ValueId id, int depth)
{
    const FlowGraph *users = &finder->graph->users;
    for (int edge = users->first[id]; edge < users->first[id + 1]; edge++) {
        ValueId user = users->targets[edge];
        Opcode opcode = graph_value(finder->graph, user)->op.opcode;
        if (!range_contains(finder->instance->values, user) && opcode != OP_CALL &&
            (opcode != OP_PHI || (depth > 0 && is_surely_read_after(finder, user, depth - 1))))
            return true;
    }
    return false;
}
