/* Estimates work as instructions times the mean trips of inner loops, with a conditional block at
 * half weight. Memory is the union of the accesses' extents, or their cache lines where that is
 * less. */
#include "static/cost/workload.h"

#include <math.h>

static double work_of_loop(Instance *instance, int loop, double progress)
{
    const LoopForest *forest = instance->forest;
    int latch = inlined_latch(instance->inlined, loop);
    double work = 0;
    for (int i = forest->loops[loop].begin; i < forest->loops[loop].end; i++) {
        int block = forest->order[i], own = forest->loop_of[block];
        const CfgBlock *code = instance->inlined->blocks[block].code;
        double cost = code ? code->instruction_count : 0;
        if (own != loop)
            i = forest->loops[own].end - 1;
        if (!instance_block_is_live(instance, block))
            continue;
        if (own != loop) {
            double trips = instance_mean_trips(instance, own, progress);
            work += work_of_loop(instance, own, progress) * (isnan(trips) ? 1 : trips);
        } else {
            work += node_dominates(forest, block, latch) ? cost : cost / 2;
        }
    }
    return work;
}

double workload_of_iteration(Instance *instance, double progress)
{
    return work_of_loop(instance, instance->loop, progress);
}

bool workload_is_irregular(Instance *instance)
{
    for (int loop = instance->loop + 1; loop < instance->forest->loop_count; loop++)
        if (instance_has_loop(instance, instance->loop, loop) &&
            instance_block_is_live(instance, inlined_latch(instance->inlined, loop)) &&
            (isnan(instance_mean_trips(instance, loop, 0.5)) ||
             instance_trips(instance, loop)->early_exit != NO_BLOCK))
            return true;
    return false;
}

typedef struct {
    Interval bytes;
    double traffic;
} Extent;

static int by_start(const void *left, const void *right)
{
    const Extent *a = left, *b = right;
    return (a->bytes.low > b->bytes.low) - (a->bytes.low < b->bytes.low);
}

double workload_bytes(const LoopAnalysis *analysis)
{
    enum { CACHE_LINE = 64 };
    g_autoptr(GArray) extents = g_array_new(false, false, sizeof(Extent));
    for (int i = 0; i < (int)analysis->sites->len; i++) {
        const AccessSite *site = site_at(analysis->sites, i);
        Extent extent = {site->bytes,
                         (double)MAX(site->size, CACHE_LINE) * (double)(site->last_iteration + 1)};
        for (int j = 0; j < site->spread_count; j++)
            extent.traffic *= (double)site->spreads[j].last + 1;
        if (!site->is_local && interval_is_bounded(site->bytes) &&
            site->bytes.low <= site->bytes.high)
            g_array_append_val(extents, extent);
    }
    g_array_sort(extents, by_start);
    double total = 0;
    for (guint i = 0; i < extents->len;) {
        Extent joined = g_array_index(extents, Extent, i);
        for (i++;
             i < extents->len && g_array_index(extents, Extent, i).bytes.low <= joined.bytes.high;
             i++) {
            joined.bytes = interval_union(joined.bytes, g_array_index(extents, Extent, i).bytes);
            joined.traffic += g_array_index(extents, Extent, i).traffic;
        }
        total += fmin((double)(joined.bytes.high - joined.bytes.low + 1), joined.traffic);
    }
    return total;
}
