/* Finds scratch memory, which each iteration writes before it reads, and which can therefore be
 * made private. A load is covered by a dominating store to its address, or by the extents that
 * earlier stores are sure to fill.
 *
 * Needs constant trip counts for the inner loops that fill an array. A fill under a condition, or
 * of unknown length, is left to a trace. */
#include "static/dependence/dependence.h"

enum { MAX_FILLS = 256 };

/* Bytes that one store, with its unrolled copies, is sure to write in every iteration. */
typedef struct {
    int site;
    int ready;        /* the position in the loop's order from which they are all written */
    Interval offsets; /* beside the site's symbols */
} Fill;

static bool form_starts_fixed(LoopAnalysis *analysis, const Linear *form, int depth);

/* Whether an atom has the same first value in each iteration. It may then move by data, as the top
 * of a private stack does. */
static bool atom_starts_fixed(LoopAnalysis *analysis, Atom atom, int depth)
{
    Instance *instance = analysis->instance;
    if (atom < 0)
        return counter_loop(atom) != instance->loop;
    if (!dataflow_has(analysis->dataflow, atom, USE_BY_ITERATION))
        return true;
    const Value *value = graph_value(instance->graph, atom);
    int loop = graph_phi_loop(instance->graph, atom);
    int count;
    const ValueId *arms = value_arguments(instance->graph, value, &count);
    bool computes = !value->is_listed && value->op.opcode != OP_LOAD && arms[0] &&
                    instance_is_function(instance, atom);
    if ((value->op.opcode != OP_PHI && !computes) || loop == instance->loop || depth == 0)
        return false;
    for (int i = value->op.opcode == OP_SELECT; i < (loop == NO_LOOP ? count : 1); i++) {
        ValueId arm = dataflow_argument(analysis->dataflow, atom, i);
        Linear form = instance_resolve(instance, instance_form(instance, arm, value->block));
        if (!form_starts_fixed(analysis, &form, depth - 1))
            return false;
    }
    return true;
}

static bool form_starts_fixed(LoopAnalysis *analysis, const Linear *form, int depth)
{
    for (int i = 0; i < form->count; i++)
        if (!atom_starts_fixed(analysis, form->atoms[i], depth))
            return false;
    return true;
}

/* Where the inner loops around a store end, if they all run a set number of times; else -1. */
static int ready_position(Instance *instance, const AccessSite *store)
{
    const LoopForest *forest = instance->forest;
    int ready = forest->position[store->point.block];
    if (!store->is_affine || store->is_unbounded || store->is_partial || store->stride ||
        !instance_always_runs(instance, store->point.block, instance->loop))
        return -1;
    for (int loop = forest->loop_of[store->point.block]; loop != instance->loop;
         loop = forest->loops[loop].parent) {
        const Trips *trips = instance_trips(instance, loop);
        if (!trips->is_counted || trips->numerator.count || trips->early_exit != NO_BLOCK ||
            instance_last_iteration(instance, loop, store->point.block) < 0)
            return -1;
        ready = forest->loops[loop].end;
    }
    return ready;
}

static bool moves_alike(const AccessSite *left, const AccessSite *right)
{
    return linear_same_terms(&left->address, &right->address) &&
           left->spread_count == right->spread_count &&
           !memcmp(left->spreads, right->spreads, left->spread_count * sizeof(Spread));
}

/* Grows a store's width over its neighbours, then over each loop that leaves no gap. */
static bool fill_extent(const GArray *sites, const GArray *fills, Fill *fill)
{
    const AccessSite *store = site_at(sites, fill->site);
    int64_t width = store->size, start = store->symbols.constant;
    for (int64_t before = 0; before != width;) {
        before = width;
        for (guint i = 0; i < fills->len; i++) {
            const Fill *other = &g_array_index(fills, Fill, i);
            const AccessSite *next = site_at(sites, other->site);
            if (other->ready == fill->ready && store->spread_count && moves_alike(store, next) &&
                next->symbols.constant == start + width)
                width += next->size;
        }
    }
    for (unsigned used = 0, before = 1; used != before;) {
        before = used;
        for (int i = 0; i < store->spread_count; i++) {
            if (used >> i & 1 || store->spreads[i].factor > width)
                continue;
            width += store->spreads[i].factor * store->spreads[i].last;
            used |= 1U << i;
        }
    }
    fill->offsets = (Interval){start, start + width - 1};
    return width < UNBOUNDED;
}

static bool offsets_of(const AccessSite *site, const AccessSite *store, Interval *offsets)
{
    if (interval_is_bounded(site->bytes) && !store->symbols.count) {
        *offsets = site->bytes;
        return true;
    }
    if (site->is_unbounded || site->stride || !linear_same_terms(&site->symbols, &store->symbols))
        return false;
    *offsets = (Interval){site->symbols.constant, site->symbols.constant + site->size - 1};
    for (int i = 0; i < site->spread_count; i++)
        *offsets =
            interval_add(*offsets, (Interval){0, site->spreads[i].last}, site->spreads[i].factor);
    return true;
}

static bool is_filled(LoopAnalysis *analysis, const GArray *fills, int index)
{
    const AccessSite *site = site_at(analysis->sites, index);
    int position = analysis->instance->forest->position[site->point.block];
    int64_t reached = INT64_MIN;
    for (int64_t before = 0; before != reached;) {
        before = reached;
        for (guint i = 0; i < fills->len; i++) {
            const Fill *fill = &g_array_index(fills, Fill, i);
            const AccessSite *store = site_at(analysis->sites, fill->site);
            Interval wanted;
            if (fill->site >= index || fill->ready > position || !offsets_of(site, store, &wanted))
                continue;
            int64_t next = MAX(reached, wanted.low);
            if (fill->offsets.low > next || fill->offsets.high < next)
                continue;
            reached = fill->offsets.high + 1;
            if (reached > wanted.high)
                return true;
        }
    }
    return false;
}

static bool follows_store(const LoopAnalysis *analysis, int index)
{
    const AccessSite *site = site_at(analysis->sites, index);
    const LoopForest *forest = analysis->instance->forest;
    for (int i = index - 1; i >= 0 && i >= index - MAX_FILLS; i--) {
        const AccessSite *store = site_at(analysis->sites, i);
        if (store->is_write && store->value && !store->is_partial && store->size >= site->size &&
            linear_equal(&store->address, &site->address) &&
            node_dominates(forest, store->point.block, site->point.block) &&
            loop_contains(forest, forest->loop_of[store->point.block], site->point.block))
            return true;
    }
    return false;
}

static GArray *list_fills(LoopAnalysis *analysis)
{
    GArray *sites = analysis->sites, *fills = g_array_new(false, false, sizeof(Fill));
    for (int i = 0; i < (int)sites->len; i++) {
        AccessSite *site = site_at(sites, i);
        if (!site->is_write || !site->found.starts_fixed || site->is_local)
            continue;
        Fill fill = {.site = i, .ready = ready_position(analysis->instance, site)};
        site->found.always_fills = fill.ready >= 0;
        if (site->found.always_fills && fills->len < MAX_FILLS)
            g_array_append_val(fills, fill);
    }
    for (guint i = 0; i < fills->len; i++)
        if (!fill_extent(sites, fills, &g_array_index(fills, Fill, i)))
            g_array_index(fills, Fill, i).offsets = INTERVAL_EMPTY;
    return fills;
}

void dependences_mark_scratch(LoopAnalysis *analysis)
{
    GArray *sites = analysis->sites;
    bool has_fixed_store = false;
    for (int i = 0; i < (int)sites->len; i++) {
        AccessSite *site = site_at(sites, i);
        site->found.starts_fixed =
            site->value && !site->is_recursive && form_starts_fixed(analysis, &site->address, 4);
        has_fixed_store |= site->is_write && site->found.starts_fixed && !site->is_local;
    }
    g_autoptr(GArray) fills = list_fills(analysis);
    for (int i = 0; has_fixed_store && i < (int)sites->len; i++) {
        AccessSite *site = site_at(sites, i);
        site->found.is_covered = site->value && !site->is_local &&
                                 (site->is_write || site->found.may_be_written) &&
                                 ((site->found.starts_fixed && follows_store(analysis, i)) ||
                                  is_filled(analysis, fills, i));
        for (int j = 0; site->found.is_covered && !site->is_write && j < i; j++)
            if (site_at(sites, j)->is_write &&
                sites_may_meet(analysis->instance->graph, site_at(sites, j), site))
                site_at(sites, j)->found.feeds_load = true;
    }
}
