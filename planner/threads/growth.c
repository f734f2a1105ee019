/* The totals come from the threads' clocks, and so are exact; samples only say which regions grew.
 * A region whose samples show two threads writing one cache line grew by communication. Any other
 * grew by contention, for memory bandwidth, a shared cache or a core's other hardware thread. */
#include "planner/threads/growth.h"

#include <math.h>

static const double notable_sharing = 0.1;
static const double parallel_load = 1.25; /* processor seconds a second */

static bool is_row(const Region *region)
{
    return region->site.kind == REGION_KERNEL || region->site.kind == REGION_WAITING;
}

static double total_work(const ThreadRecording *recording)
{
    if (recording->trace)
        return recording->script->work;
    double work = 0;
    for (guint i = 0; i < recording->profile->regions->len; i++) {
        const Region *region = profile_region_at(recording->profile, i);
        work += region->site.kind == REGION_WAITING ? 0 : region->self.seconds;
    }
    return work;
}

bool growth_check_baseline(const ThreadRecording *recording, const ThreadRecording *baseline,
                           GError **error)
{
    double load = total_work(baseline) / baseline->profile->run.seconds;
    if (load > parallel_load) {
        g_set_error(error, STORE_ERROR, STORE_ERROR_FOREIGN,
                    "the baseline kept %.1f cores busy; record it with one thread, as by "
                    "OMP_NUM_THREADS=1, or on one core, as by `taskset -c 0`",
                    load);
        return false;
    }
    const GArray *ours = recording->profile->parameters, *theirs = baseline->profile->parameters;
    for (guint i = 0; i < ours->len; i++) {
        for (guint j = 0; j < theirs->len; j++) {
            const Parameter *a = &g_array_index(ours, Parameter, i);
            const Parameter *b = &g_array_index(theirs, Parameter, j);
            if (a->name != b->name || a->value == b->value || !g_str_equal(a->name, "n"))
                continue;
            g_set_error(error, STORE_ERROR, STORE_ERROR_FOREIGN,
                        "the baseline has n=%g and the profile n=%g; record both on the same input",
                        b->value, a->value);
            return false;
        }
    }
    return true;
}

static GArray *work_by_place(const ThreadRecording *recording)
{
    if (recording->trace) {
        g_autofree double *work = g_new(double, recording->script->stretch_count);
        for (int i = 0; i < recording->script->stretch_count; i++)
            work[i] = recording->unlimited->stretches[i].work;
        return places_charge_work(recording->places, work);
    }
    GArray *charges = g_array_new(FALSE, FALSE, sizeof(Charge));
    for (guint i = 1; i < recording->profile->regions->len; i++) {
        const Region *region = profile_region_at(recording->profile, i);
        Charge charge = {places_of_region(places_visible_region(region)), region->self.seconds, 0};
        if (!is_row(region))
            g_array_append_val(charges, charge);
    }
    return charges;
}

typedef struct {
    Charge now;
    double before;
} Comparison;

/* By source position, since a build without threads names and nests its functions differently. */
static Comparison *comparison_at(GHashTable *comparisons, const ThreadPlace *place)
{
    char *key = g_strdup_printf("%p %d", place->file ? place->file : place->function, place->line);
    Comparison *comparison = g_hash_table_lookup(comparisons, key);
    if (comparison) {
        g_free(key);
        return comparison;
    }
    comparison = g_new0(Comparison, 1);
    comparison->now.place = *place;
    g_hash_table_insert(comparisons, key, comparison);
    return comparison;
}

static double scale_charges(GArray *charges, double factor)
{
    double sum = 0;
    for (guint i = 0; i < charges->len; i++)
        sum += g_array_index(charges, Charge, i).amount *= factor;
    places_sort_charges(charges);
    return sum;
}

Growth growth_measure(const ThreadRecording *recording, const ThreadRecording *baseline)
{
    g_autoptr(GHashTable) comparisons =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GArray) now = work_by_place(recording);
    g_autoptr(GArray) before = work_by_place(baseline);
    for (guint i = 0; i < now->len; i++) {
        const Charge *charge = &g_array_index(now, Charge, i);
        Comparison *comparison = comparison_at(comparisons, &charge->place);
        comparison->now.amount += charge->amount;
        comparison->now.sharing += charge->sharing;
    }
    for (guint i = 0; i < before->len; i++) {
        const Charge *charge = &g_array_index(before, Charge, i);
        comparison_at(comparisons, &charge->place)->before += charge->amount;
    }

    Growth growth = {.communicating = g_array_new(FALSE, FALSE, sizeof(Charge)),
                     .contending = g_array_new(FALSE, FALSE, sizeof(Charge))};
    double grown = 0;
    GHashTableIter each;
    g_hash_table_iter_init(&each, comparisons);
    for (Comparison *comparison; g_hash_table_iter_next(&each, NULL, (void **)&comparison);) {
        Charge charge = {comparison->now.place, comparison->now.amount - comparison->before, 0};
        bool shares = comparison->now.sharing > notable_sharing * comparison->now.amount;
        if (charge.amount <= 0)
            continue;
        g_array_append_val(shares ? growth.communicating : growth.contending, charge);
        grown += charge.amount;
    }
    double share = fmax(0, 1 - total_work(baseline) / total_work(recording));
    growth.communication = scale_charges(growth.communicating, grown > 0 ? share / grown : 0);
    growth.contention = scale_charges(growth.contending, grown > 0 ? share / grown : 0);
    return growth;
}
