/* Most steps are far shorter than the time between samples. But a stretch is the same code each
 * time, so the samples of all its steps together say where the time of any of them goes. */
#include "planner/threads/places.h"

typedef struct {
    const Region *region;
    double share, sharing_share;
} Part;

struct Places {
    const ThreadTrace *trace;
    GArray **parts; /* of Part, for each stretch; NULL where it has no samples */
};

const Region *places_visible_region(const Region *region)
{
    const Region *visible = region;
    while (visible->parent &&
           (!visible->site.file || (visible->site.is_inlined && visible->site.kind != REGION_LOOP)))
        visible = visible->parent;
    return visible->parent ? visible : region;
}

Places *places_new(const Profile *profile, const ThreadTrace *trace)
{
    Places *places = g_new(Places, 1);
    places->trace = trace;
    places->parts = g_new0(GArray *, trace->stretches->len);
    g_autofree double *totals = g_new0(double, trace->stretches->len);
    const StretchCost *costs = (const StretchCost *)trace->costs->data;
    for (guint i = 0; i < trace->costs->len; i++)
        totals[costs[i].stretch] += MAX(0, costs[i].seconds - costs[i].spinning_seconds);
    for (guint i = 0; i < trace->costs->len; i++) {
        const StretchCost *cost = &costs[i];
        double seconds = cost->seconds - cost->spinning_seconds, total = totals[cost->stretch];
        if (seconds <= 0 || (guint)cost->region >= profile->regions->len)
            continue;
        Part part = {places_visible_region(profile_region_at(profile, cost->region)),
                     seconds / total, cost->sharing_seconds / total};
        if (!places->parts[cost->stretch])
            places->parts[cost->stretch] = g_array_new(FALSE, FALSE, sizeof(Part));
        g_array_append_val(places->parts[cost->stretch], part);
    }
    return places;
}

void places_free(Places *places)
{
    if (!places)
        return;
    for (guint i = 0; i < places->trace->stretches->len; i++)
        g_clear_pointer(&places->parts[i], g_array_unref);
    g_free(places->parts);
    g_free(places);
}

ThreadPlace places_of_region(const Region *region)
{
    const Site *site = &region->site;
    return (ThreadPlace){.kind = site->kind == REGION_LOOP ? AT_LOOP : AT_FUNCTION,
                         .region = region,
                         .function = site->function,
                         .file = site->file,
                         .line = site->line};
}

ThreadPlace places_of_call(const Places *places, int stretch)
{
    const Stretch *call = &g_array_index(places->trace->stretches, Stretch, stretch);
    return (ThreadPlace){.kind = call->lock ? AT_LOCK : AT_CALL,
                         .function = call->function,
                         .file = call->file,
                         .line = call->line,
                         .lock = call->lock && *call->lock ? call->lock : NULL};
}

ThreadPlace places_of_work(const Places *places, int stretch)
{
    const GArray *parts = places->parts[stretch];
    if (!parts)
        return places_of_call(places, stretch);
    const Part *largest = &g_array_index(parts, Part, 0);
    for (guint i = 1; i < parts->len; i++)
        if (g_array_index(parts, Part, i).share > largest->share)
            largest = &g_array_index(parts, Part, i);
    return places_of_region(largest->region);
}

/* What tells a region from its namesakes in other contexts. */
static const char *caller_of(const ThreadPlace *place)
{
    const Region *region = place->region;
    while (region && (region->site.function == place->function || !region->site.file))
        region = region->parent;
    return region ? region->site.function : NULL;
}

/* Threads reach one region by different roads, so contexts count only as far as the caller. */
static void add_charge(GArray *charges, GHashTable *indexes, Charge charge)
{
    const ThreadPlace *place = &charge.place;
    char *key = g_strdup_printf("%d %p %p %d %p %p", place->kind, place->function, place->file,
                                place->line, place->lock, caller_of(place));
    void *index;
    if (g_hash_table_lookup_extended(indexes, key, NULL, &index)) {
        Charge *sum = &g_array_index(charges, Charge, GPOINTER_TO_UINT(index));
        sum->amount += charge.amount;
        sum->sharing += charge.sharing;
        g_free(key);
        return;
    }
    g_hash_table_insert(indexes, key, GUINT_TO_POINTER(charges->len));
    g_array_append_val(charges, charge);
}

static int compare_charges(const void *first, const void *second)
{
    double a = ((const Charge *)first)->amount, b = ((const Charge *)second)->amount;
    return (a < b) - (a > b);
}

void places_sort_charges(GArray *charges)
{
    g_array_sort(charges, compare_charges);
}

static GArray *charge(const Places *places, const double *amounts, bool to_regions)
{
    GArray *charges = g_array_new(FALSE, FALSE, sizeof(Charge));
    g_autoptr(GHashTable) indexes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (int stretch = 0; stretch < (int)places->trace->stretches->len; stretch++) {
        const GArray *parts = to_regions ? places->parts[stretch] : NULL;
        double amount = amounts[stretch];
        if (amount <= 0)
            continue;
        if (!parts)
            add_charge(charges, indexes, (Charge){places_of_call(places, stretch), amount, 0});
        for (guint i = 0; parts && i < parts->len; i++) {
            const Part *part = &g_array_index(parts, Part, i);
            add_charge(charges, indexes,
                       (Charge){places_of_region(part->region), amount * part->share,
                                amount * part->sharing_share});
        }
    }
    places_sort_charges(charges);
    return charges;
}

GArray *places_charge_work(const Places *places, const double *amounts)
{
    return charge(places, amounts, true);
}

GArray *places_charge_calls(const Places *places, const double *amounts)
{
    return charge(places, amounts, false);
}

static bool is_same_region(const Region *first, const Region *second)
{
    ThreadPlace a = places_of_region(first), b = places_of_region(second);
    return a.kind == b.kind && a.function == b.function && a.file == b.file && a.line == b.line &&
           caller_of(&a) == caller_of(&b);
}

static bool is_inside_any(const Region *region, const GPtrArray *regions)
{
    for (const Region *above = region; above; above = above->parent)
        for (guint i = 0; i < regions->len; i++)
            if (is_same_region(above, regions->pdata[i]))
                return true;
    return false;
}

double places_share_inside(const Places *places, int stretch, const GPtrArray *regions)
{
    const GArray *parts = places->parts[stretch];
    double share = 0;
    for (guint i = 0; parts && i < parts->len; i++) {
        const Part *part = &g_array_index(parts, Part, i);
        share += is_inside_any(part->region, regions) ? part->share : 0;
    }
    return share;
}

const char *place_kind_name(ThreadPlaceKind kind)
{
    static const char *const names[] = {"loop", "function", "lock", "call", "outside"};
    return names[kind];
}

char *place_describe(const ThreadPlace *place)
{
    if (place->kind == AT_OUTSIDE)
        return g_strdup("no thread runs: sleep, input, output or another process");
    if (place->kind == AT_CALL && !place->function)
        return g_strdup("start-up, exit, or other code with no samples");
    GString *text = g_string_new(place_kind_name(place->kind));
    const char *name = place->kind == AT_FUNCTION ? place->function : place->lock;
    if (name)
        g_string_append_printf(text, " %s", name);
    if (place->file) {
        g_autofree char *base = g_path_get_basename(place->file);
        g_string_append_printf(text, " at %s:%d", base, place->line);
    }
    if (place->function && place->kind != AT_FUNCTION)
        g_string_append_printf(text, " in %s", place->function);
    if (caller_of(place))
        g_string_append_printf(text, ", from %s", caller_of(place));
    return g_string_free(text, FALSE);
}
