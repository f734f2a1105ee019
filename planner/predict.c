/* The cost model. docs/prediction.md gives its formulas and its blind spots. */
#include "planner/predict.h"

#include <math.h>

enum { CACHE_LINE_BYTES = 64 };
/* What the slowest thread adds at each barrier, for each doubling of the threads. */
static const double STRAGGLING = 0.03;
/* The same under a static schedule, where the work of an iteration depends on data. */
static const double IRREGULAR_STRAGGLING = 0.08;
/* What each doubling of the threads beyond two adds to a fork and join: a level of its barriers. */
static const double FORK_GROWTH = 0.5;
/* Two cores that measure slow are on different dies, a cost that more threads pay only once. */
static const double LONGEST_LEVEL_SECONDS = 3e-7;
/* What a copy adds to a loop whose only dependences are false ones. */
static const double COPY_SHARE = 0.3;
/* A typical loop changes some of the lines that it reads, and those travel twice. */
static const double WRITE_BACK_FACTOR = 1.4;
static const double NORMAL_95_PERCENT = 1.96;

/* A region as the model needs it. Times are for all its entries. */
typedef struct {
    double seconds, entries;
    double width;     /* its self-parallelism */
    bool is_discrete; /* `width` counts iterations that cannot be split */
    const Finding *finding;
} Shape;

double estimate_total(const Estimate *estimate)
{
    double total = 0;
    for (int limit = 0; limit < LIMIT_COUNT; limit++)
        total += estimate->seconds[limit];
    return total;
}

Limit estimate_limit(const Estimate *estimate, Limit first)
{
    Limit largest = first;
    for (Limit limit = first; limit < LIMIT_COUNT; limit++)
        if (estimate->seconds[limit] > estimate->seconds[largest])
            largest = limit;
    return largest;
}

static const struct {
    const char *name, *description;
} limits[] = {
    [LIMIT_CORES] = {"cores", "the number of cores"},
    [LIMIT_SERIAL] = {"serial", "the code that stays serial"},
    [LIMIT_SYSTEM] = {"system", "time in the kernel or waiting"},
    [LIMIT_BUSY] = {"busy", "work that already runs in parallel"},
    [LIMIT_PARALLELISM] = {"parallelism", "too little parallelism in the planned regions"},
    [LIMIT_IMBALANCE] = {"imbalance", "uneven work between threads"},
    [LIMIT_OVERHEAD] = {"overhead", "forking, joining and synchronising"},
    [LIMIT_BANDWIDTH] = {"bandwidth", "memory bandwidth"},
};

const char *limit_name(Limit limit)
{
    return limits[limit].name;
}

const char *limit_description(Limit limit)
{
    return limits[limit].description;
}

static double collapsed_iterations(const Region *loop, int depth)
{
    double iterations = 1;
    for (loop = survey_inner_loop(loop); loop && depth > 1; loop = survey_inner_loop(loop), depth--)
        iterations *= fmax(loop->finding.trip_count, 1);
    return iterations;
}

/* The distance of the closest true dependence, or 0 where a copy would remove them all. */
static double closest_true_dependence(const Finding *finding)
{
    double closest = INFINITY;
    bool has_false_one = false;
    for (guint i = 0; i < finding_dependence_count(finding); i++) {
        const Dependence *dependence = finding_dependence(finding, i);
        if (dependence->kind == DEPENDENCE_ANTI)
            has_false_one = true;
        else if (dependence_blocks(dependence))
            closest = fmin(closest, fmax(dependence->distance, 1));
    }
    if (isinf(closest))
        return has_false_one ? 0 : 1;
    return closest;
}

static Shape shape_of(const Survey *survey, const Scenario *scenario, const Region *region)
{
    const Context *context = survey_context(survey, region);
    const Candidate *candidate = context->candidate;
    const Finding *all = &candidate->finding;
    const Finding *own = region->finding.verdict == all->verdict ? &region->finding : all;
    Shape shape = {context->seconds, context->entries, own->self_parallelism, false, own};
    if (candidate == scenario->freed || verdict_is_parallel(all->verdict)) {
        shape.is_discrete = true;
        shape.width = own->trip_count > 0 || candidate == scenario->freed ? own->trip_count
                                                                          : own->self_parallelism;
        if (!scenario->nests)
            shape.width *= collapsed_iterations(region, candidate->advice.collapse);
        shape.width = isnan(shape.width) ? INFINITY : round(shape.width);
    }
    shape.width = fmax(shape.width, 1);
    if (context->entries_are_guessed)
        shape.entries = fmax(shape.entries * pow(2, -scenario->outlook), 1);
    return shape;
}

/* The share of the work that falls to the busiest thread, if iterations were all alike. */
static double busiest_share(const Shape *shape, double cores)
{
    if (isinf(shape->width))
        return 1 / cores;
    return shape->is_discrete ? ceil(shape->width / cores) / shape->width
                              : 1 / fmin(shape->width, cores);
}

static double imbalance_factor(const Shape *shape, bool is_balanced, double threads,
                               Outlook outlook)
{
    double straggling =
        shape->finding->irregular && !is_balanced ? IRREGULAR_STRAGGLING : STRAGGLING;
    double slope = fmin(fabs(isnan(shape->finding->imbalance) ? 0 : shape->finding->imbalance), 1);
    /* Work that grows linearly puts (1 + slope * (1 - 1/p)) / p in the last of p equal blocks.
     * A dynamic schedule leaves about one iteration over. */
    double uneven = slope * (1 - 1 / threads) * (is_balanced ? fmin(threads / shape->width, 1) : 1);
    return uneven + straggling * log2(threads) * (1 - outlook);
}

static double bandwidth_of(const MachineModel *machine, double cores, Outlook outlook)
{
    /* A machine with more cores than the model's has more channels too, but how many is a guess. */
    double growth = pow(fmax(cores / machine->cores, 1), 0.6 + 0.3 * outlook);
    return fmin(cores * machine->core_bandwidth, machine->total_bandwidth * growth);
}

/* What a context moves to and from memory, as far as its own footprint shows. */
static double streamed_bytes(const Survey *survey, const Region *region, double cache_bytes)
{
    /* Data a little larger than the cache still hits in it; at twice its size, hardly at all. */
    double entry_bytes = region->finding.entry_bytes;
    double missing = entry_bytes > cache_bytes ? fmin(entry_bytes / cache_bytes - 1, 1) : 0;
    return missing > 0
               ? WRITE_BACK_FACTOR * missing * entry_bytes * survey_context(survey, region)->entries
               : 0;
}

/* The least time in which memory can feed the region. */
static double memory_seconds(const Survey *survey, const Region *region, const Shape *shape,
                             double threads, Outlook outlook)
{
    const MachineModel *machine = &survey->machine;
    double cache_bytes = fmax(machine->shared_cache_bytes, threads * machine->private_cache_bytes);
    double bytes = streamed_bytes(survey, region, cache_bytes);
    /* One row fits in the cache, but the loop over rows brings each in afresh. */
    const Region *outer = region->parent;
    if (outer->site.kind == REGION_LOOP && outer->total.seconds > 0)
        bytes = fmax(bytes, streamed_bytes(survey, outer, cache_bytes) * region->total.seconds /
                                outer->total.seconds);
    if (region->total.cache_misses > 0)
        bytes = WRITE_BACK_FACTOR * region->total.cache_misses * CACHE_LINE_BYTES;
    /* It ran on one core, so it moved no more than one core can. */
    bytes = fmin(bytes, shape->seconds * machine->core_bandwidth);
    return bytes / fmax(bandwidth_of(machine, threads, outlook), machine->core_bandwidth);
}

static double entry_overhead(const MachineModel *machine, const Finding *finding, double threads)
{
    double level_seconds = fmin(FORK_GROWTH * machine->fork_join_seconds, LONGEST_LEVEL_SECONDS);
    double seconds = machine->fork_join_seconds + level_seconds * fmax(log2(threads) - 1, 0);
    bool reduces = finding->verdict == VERDICT_REDUCTION;
    for (guint i = 0; i < finding_dependence_count(finding); i++) {
        const Dependence *dependence = finding_dependence(finding, i);
        double copy_seconds = (double)dependence->bytes / machine->core_bandwidth;
        /* Threads clear their copies together, but merge them one after another. */
        if (dependence->kind == DEPENDENCE_REDUCTION && dependence->is_array)
            seconds += (1 + threads) * copy_seconds;
        else if (dependence->kind == DEPENDENCE_PRIVATE && dependence->needs_first_value)
            seconds += copy_seconds;
    }
    return seconds + (reduces ? threads * machine->reduction_seconds : 0);
}

/* A pipeline fills and drains, and each group of iterations waits for a word from another core. */
static void add_doacross_costs(const MachineModel *machine, const Shape *shape, const Finding *all,
                               double cores, Estimate *estimate)
{
    double distance = closest_true_dependence(all);
    if (distance == 0) {
        estimate->seconds[LIMIT_OVERHEAD] +=
            COPY_SHARE * shape->seconds / fmin(cores, shape->width);
        return;
    }
    double hand_offs = shape->entries * fmax(shape->finding->trip_count, shape->width) / distance;
    double hand_off_seconds =
        distance > 1 ? machine->fork_join_seconds : 2 * machine->reduction_seconds;
    estimate->seconds[LIMIT_PARALLELISM] = shape->seconds / shape->width * (1 - 1 / cores);
    estimate->seconds[LIMIT_OVERHEAD] += hand_offs * hand_off_seconds;
}

static Estimate predict_on(const Survey *survey, const Scenario *scenario, const Region *region,
                           double cores)
{
    const Candidate *candidate = survey_context(survey, region)->candidate;
    Shape shape = shape_of(survey, scenario, region);
    if (cores <= 1 || region->already_parallel)
        return (Estimate){.seconds[LIMIT_CORES] = shape.seconds};

    double threads = fmin(cores, shape.width);
    double spread = shape.seconds * busiest_share(&shape, cores);
    /* Without a pragma the programmer is free to choose a schedule that fits. */
    bool is_balanced = scenario->nests || !candidate->advice.pragma || candidate->advice.balanced;
    double uneven = spread * imbalance_factor(&shape, is_balanced, threads, scenario->outlook);
    double memory = memory_seconds(survey, region, &shape, threads, scenario->outlook);
    Estimate estimate = {{
        [LIMIT_CORES] = shape.seconds / cores,
        [LIMIT_PARALLELISM] = fmax(spread - shape.seconds / cores, 0),
        [LIMIT_IMBALANCE] = uneven,
        [LIMIT_BANDWIDTH] = fmax(memory - spread - uneven, 0),
        [LIMIT_OVERHEAD] = shape.entries / survey->concurrency *
                           entry_overhead(&survey->machine, &candidate->finding, cores),
    }};
    if (candidate->finding.verdict == VERDICT_DOACROSS && candidate != scenario->freed)
        add_doacross_costs(&survey->machine, &shape, &candidate->finding, cores, &estimate);
    estimate.seconds[LIMIT_OVERHEAD] *= pow(2, -scenario->outlook);
    return estimate;
}

Estimate predict_context(const Survey *survey, const Scenario *scenario, const Region *region)
{
    return predict_on(survey, scenario, region, scenario->cores / survey->concurrency);
}

static int compare_order(gconstpointer left, gconstpointer right, gpointer survey)
{
    guint a = survey_context(survey, *(const Region *const *)left)->order;
    guint b = survey_context(survey, *(const Region *const *)right)->order;
    return (a > b) - (a < b);
}

/* A parallel context that the walk is inside. */
typedef struct {
    guint order_end;
    double gain;       /* by which it and those around it divide the time of its work */
    double idle_share; /* of that time, the part that only a lack of parallelism causes */
} Enclosure;

/* Puts a context's estimate in place of its time, which its enclosure had already divided. */
static void substitute(Estimate *run, const Enclosure *around, double seconds, const Estimate *own)
{
    double before = seconds / around->gain;
    if (around->gain > 1) {
        run->seconds[LIMIT_PARALLELISM] -= before * around->idle_share;
        run->seconds[LIMIT_CORES] -= before * (1 - around->idle_share);
    } else {
        run->seconds[LIMIT_SERIAL] -= before;
    }
    for (int limit = 0; limit < LIMIT_COUNT; limit++)
        run->seconds[limit] += own->seconds[limit] / around->gain;
}

Estimate predict_run(const Survey *survey, const Scenario *scenario, Candidate *const *chosen,
                     guint count)
{
    Estimate run = {{
        [LIMIT_SERIAL] = survey->seconds - survey->system_seconds - survey->busy_seconds,
        [LIMIT_SYSTEM] = survey->system_seconds,
        [LIMIT_BUSY] = survey->busy_seconds,
    }};
    g_autoptr(GPtrArray) regions = g_ptr_array_new();
    for (guint i = 0; i < count; i++)
        g_ptr_array_extend(regions, chosen[i]->contexts, NULL, NULL);
    g_ptr_array_sort_with_data(regions, compare_order, (gpointer)survey);

    g_autofree Enclosure *stack = g_new(Enclosure, regions->len + 1);
    Enclosure *top = stack;
    *top = (Enclosure){G_MAXUINT, 1, 0};
    for (guint i = 0; i < regions->len; i++) {
        const Region *region = g_ptr_array_index(regions, i);
        const Context *context = survey_context(survey, region);
        while (context->order >= top->order_end)
            top--;
        double cores = scenario->cores / survey->concurrency / top->gain;
        if ((top > stack && !scenario->nests) || region->already_parallel || cores <= 1 ||
            context->seconds <= 0)
            continue;
        Estimate own = predict_on(survey, scenario, region, cores);
        substitute(&run, top, context->seconds, &own);
        double work = own.seconds[LIMIT_CORES] + own.seconds[LIMIT_PARALLELISM];
        top[1] = (Enclosure){context->order_end, top->gain * context->seconds / work,
                             own.seconds[LIMIT_PARALLELISM] / work};
        top++;
    }
    run.seconds[LIMIT_SERIAL] = fmax(run.seconds[LIMIT_SERIAL], 0);
    return run;
}

static double speedup_of(const Survey *survey, double seconds)
{
    return survey->seconds > 0 && seconds > 0 ? survey->seconds / seconds : 1;
}

double predict_speedup(const Survey *survey, const Estimate *run)
{
    return speedup_of(survey, estimate_total(run));
}

/* Wilson's interval for the share of the samples that stay serial. */
static double serial_bound(const Survey *survey, double serial_seconds, Outlook outlook)
{
    double sampled = survey->seconds - survey->system_seconds;
    double count = (double)survey->profile->run.samples;
    if (sampled <= 0 || count < 1)
        return serial_seconds;
    double share = fmin(serial_seconds / sampled, 1);
    double z = NORMAL_95_PERCENT, weight = z * z / count;
    double margin = z * sqrt(share * (1 - share) / count + weight / (4 * count));
    return sampled * fmax(share + weight / 2 - outlook * margin, 0) / (1 + weight);
}

static double predict_bound(const Survey *survey, Scenario scenario, Outlook outlook,
                            Candidate *const *chosen, guint count)
{
    scenario.outlook = outlook;
    Estimate run = predict_run(survey, &scenario, chosen, count);
    double serial = run.seconds[LIMIT_SERIAL];
    double shift = (serial_bound(survey, serial, outlook) - serial) * (1 - 1.0 / scenario.cores);
    return speedup_of(survey, estimate_total(&run) + (count ? shift : 0));
}

Forecast predict_forecast(const Survey *survey, Scenario scenario, Candidate *const *chosen,
                          guint count)
{
    Estimate run = predict_run(survey, &scenario, chosen, count);
    double speedup = predict_speedup(survey, &run);
    double high = predict_bound(survey, scenario, OUTLOOK_HIGH, chosen, count);
    return (Forecast){
        .cores = scenario.cores,
        .speedup = speedup,
        .low = fmin(predict_bound(survey, scenario, OUTLOOK_LOW, chosen, count), speedup),
        .high = fmax(fmin(high, scenario.cores), speedup),
        .limit = estimate_limit(&run, LIMIT_CORES),
    };
}
