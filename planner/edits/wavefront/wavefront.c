/* Decides whether a nest may run in tiles. A `doacross` verdict vouches for nothing but the
 * dependences that it lists, so the text alone must account for every store. */
#include "planner/edits/wavefront/wavefront.h"

#include "planner/accesses/iteration.h"
#include "planner/accesses/path.h"
#include "planner/edits/hazard/hazard.h"
#include "planner/edits/loop_form.h"
#include "planner/edits/sharing/sharing.h"
#include "planner/edits/wavefront/head.h"
#include "planner/edits/wavefront/origin.h"
#include "planner/edits/wavefront/tiling.h"

#include <math.h>

static const Clause *clause_for(const Sharing *sharing, const TracedVariable *variable)
{
    for (guint index = 0; index < sharing->clauses->len; index++)
        if (g_array_index(sharing->clauses, Clause, index).item == variable->spelling)
            return &g_array_index(sharing->clauses, Clause, index);
    return NULL;
}

static bool is_only_read(const TracedVariable *variable)
{
    for (guint index = 0; index < variable->uses->len; index++)
        if (traced_use(variable, index)->kind != USE_READ)
            return false;
    return true;
}

static int deepest_indirection(const TracedVariable *variable)
{
    int deepest = 0;
    for (guint index = 0; index < variable->uses->len; index++)
        deepest = MAX(deepest, path_indirections(traced_use(variable, index)->path));
    return deepest;
}

/* A `private` array starts without values. If all iterations use it alike, then one that read an
 * earlier one's cell would make the first read a cell that was never set. */
static bool is_scratch_or_sum(const Clause *clause, const TracedVariable *variable)
{
    bool is_number = type_is_number(variable->symbol->type);
    bool holds = clause->kind == CLAUSE_PRIVATE || (clause->kind == CLAUSE_REDUCTION && is_number);
    for (guint index = 0; !is_number && index < variable->uses->len; index++) {
        const Use *use = traced_use(variable, index);
        holds &= use->is_uniform && use->variation == VARIATION_NONE && use->kind != USE_PASSED &&
                 !path_indirections(use->path);
    }
    return holds;
}

static bool has_no_alias(Sources *sources, const Nest *nest, const TracedVariable *grid)
{
    const GPtrArray *variables = nest->traces[0]->variables;
    for (guint index = 0; index < variables->len; index++) {
        const TracedVariable *other = g_ptr_array_index(variables, index);
        const Type *type = other->symbol->type;
        if (other == grid || !other->is_shared || !other->uses->len ||
            (type_is_number(type) && !type->is_reference))
            continue;
        if (deepest_indirection(other) > (type->kind == TYPE_POINTER) ||
            !origins_differ(sources, nest->loops[0]->routine, grid->symbol, other->symbol))
            return false;
    }
    return true;
}

static bool allows_tiles(Sources *sources, const Nest *nest, const Sharing *sharings,
                         const TracedVariable *variable)
{
    const Clause *outer = clause_for(&sharings[0], variable);
    const TracedVariable *within = trace_find(nest->traces[1], variable->symbol);
    const Clause *inner = within ? clause_for(&sharings[1], within) : NULL;
    if (variable == nest->traces[0]->index)
        return !outer;
    if (within && within == nest->traces[1]->index)
        return !inner && outer && outer->kind == CLAUSE_PRIVATE;
    if (outer || inner)
        return outer && inner && is_scratch_or_sum(outer, variable) &&
               is_scratch_or_sum(inner, within);
    return is_only_read(variable) ||
           (grid_allows_tiles(nest, variable) && has_no_alias(sources, nest, variable));
}

static bool is_understood(const Trace *trace)
{
    return !trace->departure && !trace->obstacle && !trace->opaque_callee && !trace->may_keep_state;
}

static GArray *tile_nest(Sources *sources, const Nest *nest, const AdviceRequest *request)
{
    Finding finding = finding_unknown(NULL);
    finding.verdict = VERDICT_DOACROSS;
    g_auto(Sharing) outer = sharing_decide(sources, nest->loops[0], nest->traces[0], &finding);
    g_auto(Sharing) inner = sharing_decide(sources, nest->loops[1], nest->traces[1], &finding);
    bool holds = !outer.changes->len && !inner.changes->len;
    const GPtrArray *variables = nest->traces[0]->variables;
    for (guint index = 0; holds && index < variables->len; index++) {
        const TracedVariable *variable = g_ptr_array_index(variables, index);
        holds = !variable->is_shared ||
                allows_tiles(sources, nest, (const Sharing[]){outer, inner}, variable);
    }
    if (holds)
        hazards_check(&(Review){sources, request, nest->loops[0], nest->traces[0], &outer});
    if (!holds || outer.changes->len)
        return NULL;
    /* The directive moves to the loop over tiles, and no longer makes this index private. */
    const TracedVariable *row = nest->traces[0]->index;
    if (row->is_shared)
        g_array_prepend_vals(outer.clauses, &(Clause){CLAUSE_PRIVATE, row->spelling, NULL, row}, 1);
    return tiling_edits(sources, nest, outer.clauses, request->tile);
}

static double measured_trips(const AdviceRequest *request, const Statement *inner)
{
    for (size_t index = 0; index < request->nested_count; index++)
        if (request->nested[index].line == inner->position.line)
            return request->nested[index].finding->trip_count;
    return NAN;
}

GArray *wavefront_edits(Sources *sources, const Statement *loop, const AdviceRequest *request)
{
    Nest nest = {.loops = {loop}};
    g_autofree char *fault = loop_form_head_change(loop);
    if (fault || !head_counts_by_one(loop, &nest.counters[0]))
        return NULL;
    g_autoptr(Trace) outer = trace_loop(sources, loop);
    nest.loops[1] = loop_form_collapsible(loop, outer);
    if (!is_understood(outer) || !nest.loops[1] ||
        !head_counts_by_one(nest.loops[1], &nest.counters[1]) ||
        !trace_is_fixed(outer, nest.counters[0].start) ||
        !trace_is_fixed(outer, nest.counters[0].bound))
        return NULL;
    g_autoptr(Trace) inner = trace_loop(sources, nest.loops[1]);
    nest.columns = measured_trips(request, nest.loops[1]);
    nest.traces[0] = outer;
    nest.traces[1] = inner;
    return is_understood(inner) ? tile_nest(sources, &nest, request) : NULL;
}
