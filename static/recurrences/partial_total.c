/* Rules out a reduction whose partial totals can be observed: read back from memory, copied to
 * another variable, or used after the loop. Their values depend on the order of the iterations. */
#include "static/recurrences/finder.h"

#include "static/recurrences/total_in_memory.h"

static bool only_goes_on_with_total(const Finder *finder, ValueId load, ReductionKind kind)
{
    g_auto(Closure) closure;
    return closure_init(&closure, finder->dataflow, finder->instance->loop, load) &&
           reduction_of(&closure) == kind && closure.stores->len > 0;
}

static bool is_read_back(const Finder *finder, const Closure *closure, ReductionKind kind)
{
    for (guint i = 0; i < closure->stores->len; i++) {
        const AccessSite *store = site_of(finder, g_array_index(closure->stores, ValueId, i));
        for (int j = 0; store && j < (int)finder->sites->len; j++) {
            const AccessSite *load = site_at(finder->sites, j);
            if (load->found.may_be_written && !closure_has(closure, load->value) &&
                dataflow_has(finder->dataflow, load->value, USE_NEEDED) &&
                sites_share_object(finder->graph, store, load) &&
                !only_goes_on_with_total(finder, load->value, kind))
                return true;
        }
    }
    return false;
}

/* Whether later code reads both the total and what it was a little earlier. */
static bool leaves_partial_total(const Finder *finder, const Closure *closure)
{
    ValueId next = phi_argument(finder->graph, closure->source, PHI_NEXT);
    if (inlined_count_exits(finder->graph->inlined, closure->loop) != 1 ||
        !(later_reads(finder, next, closure->source) & READ_SURELY))
        return false;
    for (guint i = 0; i < closure->members->len; i++) {
        ValueId id = g_array_index(closure->members, ValueId, i);
        Opcode opcode = graph_value(finder->graph, id)->op.opcode;
        if ((i == 0 || opcode == OP_ADD || opcode == OP_FLOAT_ADD) &&
            id != graph_strip_lane_moves(finder->graph, next) &&
            later_reads(finder, id, closure->source) & READ_SURELY)
            return true;
    }
    return false;
}

/* Whether the first value is only what earlier code left in a scratch register. */
static bool starts_unset(const Graph *graph, ValueId phi)
{
    ValueId first = phi_argument(graph, phi, PHI_INITIAL);
    Opcode opcode = graph_value(graph, first)->op.opcode;
    return first == graph->undefined || opcode == OP_INPUT || opcode == OP_OTHER;
}

/* Whether another variable takes the total in some iterations and keeps it through others. */
static bool has_snapshot(const Finder *finder, const Closure *closure, ReductionKind kind)
{
    for (guint i = 1; kind != REDUCTION_MIN && kind != REDUCTION_MAX && i < closure->members->len;
         i++) {
        ValueId phi = g_array_index(closure->members, ValueId, i);
        if (graph_phi_loop(finder->graph, phi) != closure->loop ||
            starts_unset(finder->graph, phi) ||
            phis_move_together(finder->graph, phi, closure->source))
            continue;
        g_auto(Closure) kept;
        closure_init(&kept, finder->dataflow, closure->loop, phi);
        ValueId next = phi_argument(finder->graph, phi, PHI_NEXT);
        if (closure_has(&kept, next) &&
            (later_reads(finder, next, phi) || may_be_source_variable(finder, phi)))
            return true;
    }
    return false;
}

bool shows_partial_total(const Finder *finder, const Closure *closure, ReductionKind kind)
{
    return is_read_back(finder, closure, kind) || leaves_partial_total(finder, closure) ||
           has_snapshot(finder, closure, kind);
}
