/* Keeps counts for each class of entry, and the full result of the first of each. A sample falls in
 * an entry in proportion to its length, so trip counts are weighted by its inverse. */
#include "fuse/evidence/sampled_entries.h"

#include <math.h>

/* Of a partial entry, as shares of the usual trip count. */
static const double FEW_LEFT = 0.25, NEARLY_WHOLE = 0.75;
enum { TRUSTED_REMAINDERS = 8 };

void sampled_entries_clear(SampledEntries *entries)
{
    for (int i = 0; i < ENTRY_CLASSES; i++)
        static_result_clear(&entries->classes[i].first);
}

void sampled_entries_add_trips(SampledEntries *entries, double trips, bool is_partial,
                               double seconds)
{
    if (!(trips > 0))
        return;
    if (is_partial) {
        entries->remainder_count++;
        entries->remainder_sum += trips;
        entries->remainder_most = fmax(entries->remainder_most, trips);
        return;
    }
    /* Samples fall in long entries more often, in proportion to their length. */
    entries->trip_seconds += seconds;
    entries->trip_entries += seconds / trips;
}

double sampled_entries_trips(const SampledEntries *entries, const LoopModel *model)
{
    if (entries->trip_entries > 0)
        return entries->trip_seconds / entries->trip_entries;
    double count = entries->remainder_count;
    if (!isnan(model->trips) || count == 0)
        return model->trips;
    /* The iterations left after a sample are uniformly distributed up to the trip count. Their
     * maximum is the better estimate, unless their mean shows that the count varies. */
    double from_most = entries->remainder_most + (entries->remainder_most - 1) / count;
    double from_mean = 2 * entries->remainder_sum / count - 1;
    return from_mean < from_most * (0.9 - 1.5 / sqrt(count)) ? from_mean : from_most;
}

void sampled_entries_add_shape(SampledEntries *entries, const LoopModel *model,
                               LoopAnalysis *analysis, double trips)
{
    double first = workload_of_iteration(analysis->instance, 0),
           last = workload_of_iteration(analysis->instance, 1);
    entries->is_irregular |= workload_is_irregular(analysis->instance);
    entries->shape_count++;
    entries->work += (first + last) / 2 / model->unrolling.factor;
    entries->bytes_per_trip += trips > 0 ? workload_bytes(analysis) / trips : 0;
    entries->imbalance += (last - first) / fmax(first + last, 1);
}

static EntryClass class_of(const StaticResult *static_result)
{
    Verdict verdict = obligations_decide(static_result->obligations).verdict;
    return verdict == VERDICT_DOALL       ? ENTRY_INDEPENDENT
           : verdict == VERDICT_REDUCTION ? ENTRY_REDUCES
           : verdict == VERDICT_UNKNOWN   ? ENTRY_OPEN
                                          : ENTRY_CARRIES;
}

static bool is_unbound_update(const LoopAnalysis *analysis)
{
    for (int i = 0; i < (int)analysis->sites->len; i++) {
        const AccessSite *site = site_at(analysis->sites, i);
        if (site->found.collision == COLLISION_POSSIBLE && site->symbols.count)
            return true;
    }
    return false;
}

EntrySummary sampled_entries_examine(SampledEntries *entries, const LoopModel *model,
                                     LoopAnalysis *analysis, double trips)
{
    Instance *instance = analysis->instance;
    double usual = instance->is_partial || isnan(trips)
                       ? fmax(sampled_entries_trips(entries, model), trips)
                       : trips;
    g_auto(StaticResult) static_result = static_result_new(analysis, model->unrolling, false);
    EntrySummary summary = {
        .class = class_of(&static_result),
        .is_partial = instance->is_partial && (entries->remainder_count < TRUSTED_REMAINDERS ||
                                               trips < NEARLY_WHOLE * usual),
        .parallelism = usual,
    };
    int latch = inlined_latch(instance->inlined, instance->loop);
    if (summary.class == ENTRY_CARRIES)
        summary.parallelism =
            static_result.is_timed ? carried_parallelism(static_result.timing, usual) : NAN;
    else if (summary.class == ENTRY_OPEN)
        summary.says_nothing = loop_analysis_lacks_values(analysis), summary.parallelism = NAN;
    else
        summary.says_nothing = instance_last_iteration(instance, instance->loop, latch) < 1 ||
                               (instance->is_partial && trips < FEW_LEFT * usual) ||
                               is_unbound_update(analysis);
    if (summary.says_nothing)
        return summary;
    if (summary.class < ENTRY_OPEN)
        gap_record_add(&entries->gaps, analysis);
    if (!entries->classes[summary.class].first.obligations)
        entries->classes[summary.class].first = static_result_new(analysis, model->unrolling, true);
    return summary;
}

void sampled_entries_add(SampledEntries *entries, const EntrySummary *summary, double seconds)
{
    if (summary->says_nothing)
        return;
    entries->classes[summary->class].count++;
    entries->classes[summary->class].seconds += seconds;
    entries->whole_clean += summary->class < ENTRY_OPEN && !summary->is_partial;
    if (isnan(summary->parallelism))
        return;
    entries->timed_seconds += seconds;
    entries->serial_seconds += seconds / fmax(summary->parallelism, 1);
}
