/* Finds a flow dependence that the optimiser has hidden. In `a[i] = a[i - 1] + 3` it keeps a[i - 1]
 * in a register, which then looks like an induction variable. The sign of this is that the element
 * before the first was loaded, or stored, ahead of the loop.
 *
 * Only sums and copies of such a value are recognised. */
#include "static/dependence/dependence.h"

enum { MAX_TERMS = 64 };

/* Lists the values that one is a sum or a copy of. False if an iteration loads any of them. */
static bool list_terms(const Instance *instance, ValueId stored, GArray *terms)
{
    const Graph *graph = instance->graph;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_array_append_val(terms, stored);
    for (guint next = 0; next < terms->len && next < MAX_TERMS; next++) {
        ValueId id = g_array_index(terms, ValueId, next);
        const Value *value = graph_value(graph, id);
        Opcode opcode = value->op.opcode;
        if (opcode == OP_LOAD && range_contains(instance->values, id))
            return false;
        if (opcode != OP_ADD && opcode != OP_SUB && opcode != OP_COPY && opcode != OP_PHI &&
            opcode != OP_SHUFFLE && opcode != OP_BROADCAST && opcode != OP_CONCAT)
            continue;
        int count;
        const ValueId *arguments = value_arguments(graph, value, &count);
        if (opcode == OP_PHI && graph_phi_loop(graph, id) != instance->loop)
            continue;
        for (int i = 0; i < (opcode == OP_SUB ? 1 : count); i++)
            if (arguments[i] && g_hash_table_add(seen, GINT_TO_POINTER(arguments[i])))
                g_array_append_val(terms, arguments[i]);
    }
    return true;
}

/* Whether a value is the initial one of a carried term. A constant counts only then, since all its
 * uses share one SSA value. */
static bool starts_term(const Instance *instance, const GArray *terms, ValueId id)
{
    for (guint i = 0; i < terms->len; i++) {
        ValueId term = g_array_index(terms, ValueId, i);
        if (graph_phi_loop(instance->graph, term) == instance->loop &&
            phi_argument(instance->graph, term, PHI_INITIAL) == id)
            return true;
    }
    return false;
}

/* The accesses ahead of the loop that loaded a term or stored its start. */
static void list_seeds(const Instance *instance, const GArray *terms, GArray *seeds)
{
    const Graph *graph = instance->graph;
    for (guint i = 0; i < terms->len; i++) {
        ValueId term = g_array_index(terms, ValueId, i);
        const Value *value = graph_value(graph, term);
        if (range_contains(instance->values, term))
            continue;
        if (value->op.opcode == OP_LOAD && value->block != 0)
            g_array_append_val(seeds, term);
        if (!starts_term(instance, terms, term))
            continue;
        for (int edge = graph->users.first[term]; edge < graph->users.first[term + 1]; edge++) {
            ValueId user = graph->users.targets[edge];
            const Value *store = graph_value(graph, user);
            if (store->op.opcode == OP_STORE && store->arguments[ACCESS_VALUE] == term &&
                user < instance->values.begin)
                g_array_append_val(seeds, user);
        }
    }
}

/* The iterations by which a seed precedes a store's first element, or 0 where it lies elsewhere. */
static double lead_of(Instance *unbound, const AccessSite *site, const Value *seed)
{
    const Value *store = graph_value(unbound->graph, site->value);
    Linear gap = instance_resolve(
        unbound, instance_form(unbound, store->arguments[ACCESS_ADDRESS], store->block));
    Linear place = instance_form(unbound, seed->arguments[ACCESS_ADDRESS], store->block);
    linear_take(&gap, counter_atom(unbound->loop));
    if (!linear_add(&gap, &place, -1) || gap.count)
        return 0;
    int64_t bytes = site->stride > 0 ? gap.constant : -gap.constant - site->size + seed->op.size;
    return bytes == seed->op.size || gap.constant == site->stride
               ? (double)bytes / (double)llabs(site->stride)
               : 0;
}

void dependences_find_series(LoopAnalysis *analysis)
{
    const Instance *instance = analysis->instance;
    /* Addresses are compared without the sample, which may give one as a number and not the
     * other. */
    Instance *unbound = NULL;
    for (int i = 0; i < (int)analysis->sites->len; i++) {
        const AccessSite *site = site_at(analysis->sites, i);
        if (!site->is_write || !site->value || !site->stride || site->spread_count)
            continue;
        g_autoptr(GArray) terms = g_array_new(false, false, sizeof(ValueId));
        g_autoptr(GArray) seeds = g_array_new(false, false, sizeof(ValueId));
        if (list_terms(instance, graph_value(instance->graph, site->value)->arguments[ACCESS_VALUE],
                       terms))
            list_seeds(instance, terms, seeds);
        for (guint j = 0; j < seeds->len; j++) {
            if (!unbound)
                unbound = instance_new(instance->graph, instance->loop, NULL, instance->unstable);
            double lead = lead_of(unbound, site,
                                  graph_value(instance->graph, g_array_index(seeds, ValueId, j)));
            if (lead > 0)
                loop_analysis_add_carry(analysis, DEPENDENCE_FLOW, i, i, lead);
        }
    }
    instance_free(unbound);
}
