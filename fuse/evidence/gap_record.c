#include "fuse/evidence/gap_record.h"

#include <stdlib.h>

enum { MOST_SITES = 64, FEWEST_JUMPS = 2 };

static bool run_side_by_side(const AccessSite *store, const AccessSite *load)
{
    return store->is_write && !load->is_write && store->stride && store->stride == load->stride &&
           !store->spread_count && !load->spread_count && interval_is_bounded(store->bytes) &&
           interval_is_bounded(load->bytes) && !intervals_meet(store->bytes, load->bytes) &&
           store->origin.kind == ORIGIN_POINTER && store->origin.root == load->origin.root;
}

void gap_record_add(GapRecord *record, const LoopAnalysis *analysis)
{
    int64_t gap = UNBOUNDED, length = 0;
    int count = analysis->sites->len <= MOST_SITES ? (int)analysis->sites->len : 0;
    for (int i = 0; i < count * count; i++) {
        const AccessSite *store = site_at(analysis->sites, i / count),
                         *load = site_at(analysis->sites, i % count);
        if (run_side_by_side(store, load) && llabs(store->bytes.low - load->bytes.low) < gap) {
            gap = llabs(store->bytes.low - load->bytes.low);
            length = store->bytes.high - store->bytes.low + 1;
        }
    }
    if (length == 0)
        return;
    record->jumps += record->pitch && gap % record->latest && record->latest % gap;
    record->latest = gap;
    record->longest = MAX(record->longest, length);
    record->pitch = greatest_common_divisor(record->pitch, gap);
}

bool gap_record_is_erratic(const GapRecord *record)
{
    return record->jumps >= FEWEST_JUMPS && record->pitch < record->longest;
}
