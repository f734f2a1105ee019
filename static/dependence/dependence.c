/* Tests each store against each access whose extent it may meet. A pair is independent, private
 * (both are scratch), a reduction (both apply one operator), a dependence at an exact distance, or
 * else unresolved.
 *
 * Needs the reductions and the scratch memory marked. A distance is found only for two accesses at
 * one stride, outside inner loops, that run in every iteration. */
#include "static/dependence/dependence.h"

#include "static/accesses/lifetime.h"

/* The stores, with their extents side by side, since most pairs part on those alone. */
typedef struct {
    Interval bytes;
    int site;
} StoreExtent;

static GArray *list_stores(const GArray *sites)
{
    GArray *stores = g_array_new(false, false, sizeof(StoreExtent));
    for (int i = 0; i < (int)sites->len; i++) {
        StoreExtent store = {site_at(sites, i)->bytes, i};
        if (site_at(sites, i)->is_write)
            g_array_append_val(stores, store);
    }
    return stores;
}

void dependences_mark_written(const Graph *graph, GArray *sites)
{
    g_autoptr(GArray) stores = list_stores(sites);
    for (int i = 0; i < (int)sites->len; i++) {
        AccessSite *load = site_at(sites, i);
        for (guint j = 0;
             load->value && !load->is_write && !load->found.may_be_written && j < stores->len;
             j++) {
            const StoreExtent *store = &g_array_index(stores, StoreExtent, j);
            load->found.may_be_written =
                intervals_meet(store->bytes, load->bytes) &&
                sites_share_object(graph, site_at(sites, store->site), load);
        }
    }
}

static bool is_scratch(const AccessSite *site)
{
    return site->found.is_covered ||
           (site->is_write && site->found.starts_fixed &&
            (site->found.feeds_load || site->found.always_fills || site->found.running_total));
}

static bool is_slot(const AccessSite *site)
{
    return !site->value && !site->is_recursive;
}

static bool runs_every_time(LoopAnalysis *analysis, const AccessSite *site)
{
    return instance_always_runs(analysis->instance, site->point.block, analysis->instance->loop);
}

static DependenceKind kind_of(const AccessSite *earlier, const AccessSite *later)
{
    if (earlier->is_write && later->is_write)
        return DEPENDENCE_OUTPUT;
    return earlier->is_write ? DEPENDENCE_FLOW : DEPENDENCE_ANTI;
}

/* Whether an earlier store of the same iteration may cover a load, which then need not read the
 * previous iteration's value. */
static bool may_be_refilled(const LoopAnalysis *analysis, int index)
{
    const AccessSite *load = site_at(analysis->sites, index);
    for (int i = 0; !load->is_write && load->found.starts_fixed && i < index; i++) {
        const AccessSite *store = site_at(analysis->sites, i);
        if (store->is_write && store->found.starts_fixed && store->found.always_fills &&
            sites_share_object(analysis->instance->graph, store, load))
            return true;
    }
    return false;
}

/* Returns false where the pair is not one whose distance can be worked out. */
static bool test_exactly(LoopAnalysis *analysis, int store, int other)
{
    int ends[] = {store, other};
    const AccessSite *first = site_at(analysis->sites, store),
                     *second = site_at(analysis->sites, other);
    if (sites_distance(first, second) < 0 || !runs_every_time(analysis, first) ||
        !runs_every_time(analysis, second) || may_be_refilled(analysis, other))
        return false;
    for (int i = 0; i < 2; i++) {
        const AccessSite *earlier = site_at(analysis->sites, ends[i]),
                         *later = site_at(analysis->sites, ends[!i]);
        int64_t distance = sites_distance(earlier, later);
        if (distance > 0)
            loop_analysis_add_carry(analysis, kind_of(earlier, later), ends[i], ends[!i],
                                    (double)distance);
    }
    return true;
}

/* Whether an access surely indexes the slot's own object. One without a known end seems to reach
 * every address above its start, which is no reason to demote them. */
static bool is_aimed_at(const AccessSite *access, const AccessSite *slot)
{
    return !access->is_unbounded && access->is_affine &&
           linear_same_terms(&slot->symbols, &access->symbols) &&
           (access->origin.kind == slot->origin.kind || interval_is_bounded(access->bytes));
}

static void test_pair(LoopAnalysis *analysis, int store_index, int other_index)
{
    const Graph *graph = analysis->instance->graph;
    AccessSite *store = site_at(analysis->sites, store_index),
               *other = site_at(analysis->sites, other_index);
    if (is_slot(store) || is_slot(other)) {
        const AccessSite *slot = is_slot(store) ? store : other,
                         *access = is_slot(store) ? other : store;
        if (is_slot(access) || (access->is_local && access->origin.kind != ORIGIN_STACK) ||
            !sites_may_meet(graph, slot, access))
            return;
        const PromotedSlot *promoted = graph_slot(graph, slot->slot);
        /* A container's header that its own nodes point to has to be followed as memory. One word,
         * such as an iterator, is no header. */
        const StackObject *container =
            promoted->escapes && promoted->context == 0 && !access->is_affine
                ? lifetime_inner_object(analysis->instance, &analysis->statement, &promoted->span)
                : NULL;
        if (container && container->variable.size > sizeof(uint64_t))
            g_array_append_val(analysis->demotions, container->span);
        else if (is_aimed_at(access, slot))
            g_array_append_val(analysis->demotions, promoted->span);
    } else if (store->is_local || other->is_local || !sites_may_conflict(graph, store, other)) {
        return;
    } else if (is_scratch(store) && is_scratch(other)) {
        store->found.is_private = other->found.is_private = true;
        return;
    } else if (store->found.reduction != REDUCTION_NONE &&
               store->found.reduction == other->found.reduction) {
        bool is_certain = store->found.starts_fixed || sites_distance(store, other) > 0 ||
                          sites_distance(other, store) > 0;
        Collision collision = is_certain ? COLLISION_CERTAIN : COLLISION_POSSIBLE;
        store->found.collision = MAX(store->found.collision, collision);
        other->found.collision = MAX(other->found.collision, collision);
        return;
    } else if (test_exactly(analysis, store_index, other_index)) {
        return;
    }
    store->found.partner = other_index;
    other->found.partner = store_index;
}

void dependences_test(LoopAnalysis *analysis)
{
    GArray *sites = analysis->sites;
    g_autoptr(GArray) stores = list_stores(sites);
    for (int i = 0; i < (int)sites->len; i++)
        site_at(sites, i)->found.partner = NO_SITE;
    for (int i = 0; i < (int)sites->len; i++) {
        const AccessSite *site = site_at(sites, i);
        for (guint j = 0; j < stores->len; j++) {
            const StoreExtent *store = &g_array_index(stores, StoreExtent, j);
            if (!intervals_meet(store->bytes, site->bytes) || (site->is_write && store->site < i) ||
                (site->found.partner != NO_SITE &&
                 site_at(sites, store->site)->found.partner != NO_SITE))
                continue;
            test_pair(analysis, store->site, i);
        }
    }
    for (int i = 0; i < (int)sites->len; i++)
        if (site_at(sites, i)->is_write && site_at(sites, i)->found.partner != NO_SITE)
            loop_analysis_leave_open(analysis, UNRESOLVED_PAIR, site_at(sites, i)->point, i);
}
