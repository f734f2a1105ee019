/* Loops that take turns inside one outer loop hand their arrays on. A thread finds its part in its
 * own cache only where the loop before divided the array in the same way. The order of the loops is
 * not known, so each is taken to come before in proportion to its time. */
#include "planner/model/movement.h"

#include "planner/edits/adviser.h"

/* Serial loops that are briefer than this share of the run are not worth reading. */
static const double LEAST_NEIGHBOUR_SHARE = 0.005;

typedef struct {
    const Survey *survey;
    Adviser *adviser;
    GHashTable *splits; /* Candidate -> its Splits */
} Reader;

static const GArray *splits_at(const Reader *reader, const Region *loop)
{
    Candidate *candidate = survey_context(reader->survey, loop)->candidate;
    if (!g_hash_table_contains(reader->splits, candidate))
        g_hash_table_insert(reader->splits, candidate,
                            adviser_splits(reader->adviser, loop->site.file, loop->site.line));
    return g_hash_table_lookup(reader->splits, candidate);
}

static bool could_be_step(const Survey *survey, const Region *region)
{
    const Candidate *candidate = survey_context(survey, region)->candidate;
    return candidate && advice_is_ready(&candidate->advice);
}

static bool holds_step(const Survey *survey, const Region *top)
{
    const Region *region = top;
    while (region && !could_be_step(survey, region))
        region = region_next(region, top, true);
    return region != NULL;
}

/* The outermost loops in `driver` that could be steps, and the serial nests beside them. */
static GPtrArray *list_neighbours(const Survey *survey, const Region *driver)
{
    GPtrArray *neighbours = g_ptr_array_new();
    for (const Region *region = region_next(driver, driver, true); region;) {
        bool is_hot =
            profile_share(survey->profile, region->total.seconds) >= LEAST_NEIGHBOUR_SHARE;
        bool is_listed =
            could_be_step(survey, region) ||
            (is_hot && region->site.kind == REGION_LOOP && !holds_step(survey, region));
        if (is_listed)
            g_ptr_array_add(neighbours, (gpointer)region);
        region = region_next(region, driver, !is_listed);
    }
    return neighbours;
}

static const Split *split_of_array(const GArray *splits, const void *array)
{
    for (guint i = 0; i < splits->len; i++)
        if (g_array_index(splits, Split, i).array == array)
            return &g_array_index(splits, Split, i);
    return NULL;
}

/* The depth of the innermost region that holds both. */
static int meeting_depth(const Region *one, const Region *other)
{
    while (!region_is_inside(other, one))
        one = one->parent;
    int depth = 0;
    for (; one->parent; one = one->parent)
        depth++;
    return depth;
}

/* A neighbour that uses the same array. */
typedef struct {
    double seconds;
    int depth; /* at which it meets the loop in question */
    bool agrees;
} Sharer;

/* Loops that agree, in a routine where none disagrees, follow each other: the array moves once for
 * all of them. An array that nobody writes comes to lie in every cache. */
static double chance_of_moving(const Reader *reader, const GPtrArray *neighbours,
                               const Region *loop, const Split *own)
{
    g_autoptr(GArray) sharers = g_array_new(FALSE, FALSE, sizeof(Sharer));
    bool is_written = own->is_written;
    int nearest_dissent = 0;
    for (guint i = 0; i < neighbours->len; i++) {
        const Region *other = g_ptr_array_index(neighbours, i);
        const Split *split = split_of_array(splits_at(reader, other), own->array);
        if (!split || region_is_inside(loop, other) || region_is_inside(other, loop))
            continue;
        Sharer sharer = {other->total.seconds, meeting_depth(loop, other),
                         could_be_step(reader->survey, other) && split->stride == own->stride};
        g_array_append_val(sharers, sharer);
        nearest_dissent = sharer.agrees ? nearest_dissent : MAX(nearest_dissent, sharer.depth);
        is_written |= split->is_written;
    }
    double run = loop->total.seconds, alike = 0, unlike = 0;
    for (guint i = 0; i < sharers->len; i++) {
        const Sharer *sharer = &g_array_index(sharers, Sharer, i);
        double *sum = !sharer->agrees ? &unlike : sharer->depth > nearest_dissent ? &run : &alike;
        *sum += sharer->seconds;
    }
    return is_written && unlike > 0 && run > 0
               ? unlike / (run + alike + unlike) * loop->total.seconds / run
               : 0;
}

static void estimate_within(const Reader *reader, const Region *driver)
{
    g_autoptr(GPtrArray) neighbours = list_neighbours(reader->survey, driver);
    for (const Region *loop = driver; (loop = region_next(loop, driver, true));) {
        if (!could_be_step(reader->survey, loop))
            continue;
        const GArray *splits = splits_at(reader, loop);
        double sum = 0;
        for (guint i = 0; i < splits->len; i++)
            sum += chance_of_moving(reader, neighbours, loop, &g_array_index(splits, Split, i));
        survey_context(reader->survey, loop)->moving_share = sum / MAX(splits->len, 1);
    }
}

void movement_estimate(Survey *survey, Adviser *adviser)
{
    g_autoptr(GHashTable) splits =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    Reader reader = {survey, adviser, splits};
    const Region *root = survey->profile->root;
    for (const Region *region = root; region;) {
        bool is_driver = region->site.kind == REGION_LOOP && !could_be_step(survey, region);
        if (is_driver && holds_step(survey, region))
            estimate_within(&reader, region);
        region = region_next(region, root, !is_driver);
    }
}
