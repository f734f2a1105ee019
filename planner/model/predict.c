/* The cost model. docs/reference/prediction.md gives its parts and its blind spots. */
#include "planner/model/predict.h"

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
/* Each row of a tile starts its loop and its streams of memory afresh. */
static const double ROW_RESTART_SECONDS = 1e-8;
/* The cache lines that a core fetches from others in the time of one hand-off. */
static const double LINES_IN_FLIGHT = 16;
/* Between cores on different dies, where the system may put the threads at any time. */
static const double FAR_HAND_OFF_SECONDS = 1.5e-7, FAR_FORK_JOIN_SECONDS = 1.2e-6;
/* What a loop may lose when the compiler moves it into a function of its own, for the threads. */
static const double OUTLINING_SHARE = 0.08;
/* How the bandwidth of all cores may differ from what was measured. Cores on different dies each
 * have their own link to memory. */
static const double LOW_BANDWIDTH = 0.85, HIGH_BANDWIDTH = 1.5;
static const double MEASURING_ERROR = 0.05;
static const double SOLE_WORK_SHARE = 0.9;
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
    [LIMIT_MOVEMENT] = {"movement", "data moving between the cores' caches"},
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

/* A wavefront with one band of rows for each thread, which keeps each row in the cache that a
 * plain loop over the same rows would leave it in. */
typedef struct {
    Tile tile;
    double bands, tiles_per_band;
} Wavefront;

/* A post and a wait each take a line from the other core, and give it back. */
static double tile_overhead(const MachineModel *machine, double rows)
{
    return 4 * machine->reduction_seconds + rows * ROW_RESTART_SECONDS;
}

/* Narrow tiles start the last band sooner, and wide ones synchronise less often. */
static Wavefront wavefront_of(const Survey *survey, const Region *region, double cores)
{
    const Region *inner = survey_inner_loop(region);
    const Context *context = survey_context(survey, region);
    double rows = round(region->finding.trip_count);
    double columns = inner ? round(inner->finding.trip_count) : NAN;
    if (!(rows >= 2 && columns >= 2) || rows > G_MAXINT || columns > G_MAXINT)
        return (Wavefront){0};
    double height = ceil(rows / fmax(floor(cores), 2)), bands = ceil(rows / height);
    double overhead = tile_overhead(&survey->machine, height);
    double best = sqrt(context->seconds / context->entries * (1 - 1 / bands) / overhead);
    double width = ceil(columns / fmax(best, 1));
    return (Wavefront){{(int)height, (int)width}, bands, ceil(columns / width)};
}

Tile predict_tile(const Survey *survey, const Scenario *scenario, const Region *region)
{
    return scenario->nests
               ? (Tile){0}
               : wavefront_of(survey, region, scenario->cores / survey->concurrency).tile;
}

static Shape shape_of(const Survey *survey, const Scenario *scenario, const Region *region)
{
    const Context *context = survey_context(survey, region);
    const Candidate *candidate = context->candidate;
    const Finding *all = &candidate->finding;
    const Finding *own = region->finding.verdict == all->verdict ? &region->finding : all;
    Shape shape = {context->seconds, context->entries, own->self_parallelism, false, own};
    if (candidate_is_rewritten(candidate) && !verdict_is_parallel(all->verdict) &&
        !scenario->nests) {
        shape.is_discrete = true;
        shape.width = round(context->iterations / context->entries);
    } else if (candidate == scenario->freed || verdict_is_parallel(all->verdict)) {
        shape.is_discrete = true;
        shape.width = own->trip_count > 0 || candidate == scenario->freed ? own->trip_count
                                                                          : own->self_parallelism;
        if (!scenario->nests)
            shape.width *= collapsed_iterations(region, candidate->advice.collapse);
        shape.width = isnan(shape.width) ? INFINITY : round(shape.width);
    }
    shape.width = fmax(shape.width, 1);
    /* `verify` counts the calls that would start the threads, over all contexts. */
    if (own->cutoff.depth && own->instances && candidate->total.seconds > 0)
        shape.entries =
            fmax((double)own->instances * region->total.seconds / candidate->total.seconds, 1);
    else if (context->entries_are_guessed)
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
    growth *= outlook == OUTLOOK_LOW ? LOW_BANDWIDTH : outlook == OUTLOOK_HIGH ? HIGH_BANDWIDTH : 1;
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
    /* Intel's count leaves out what was prefetched into the last level. */
    if (region->total.cache_misses > 0)
        bytes = fmax(bytes, WRITE_BACK_FACTOR * region->total.cache_misses * CACHE_LINE_BYTES);
    /* It ran on one core, so it moved no more than one core can. */
    bytes = fmin(bytes, shape->seconds * machine->core_bandwidth);
    return bytes / fmax(bandwidth_of(machine, threads, outlook), machine->core_bandwidth);
}

/* What a context takes over from the code around it. Where it is all that an outer loop does, that
 * happens once for each entry to the outer loop. */
static double handed_over_bytes(const Survey *survey, const Region *region)
{
    double bytes = INFINITY;
    for (const Region *around = region;
         around && region->total.seconds >= SOLE_WORK_SHARE * around->total.seconds;
         around = around->parent)
        if (around->finding.entry_bytes > 0)
            bytes =
                fmin(bytes, around->finding.entry_bytes * survey_context(survey, around)->entries);
    return bytes;
}

/* What each thread waits for lines that are in another's cache. Data that is too large for the
 * caches comes from memory in any case. */
static double movement_seconds(const Survey *survey, const MachineModel *machine,
                               const Region *region, const Shape *shape, double threads)
{
    const Context *context = survey_context(survey, region);
    if (!(region->finding.entry_bytes < machine->shared_cache_bytes))
        return 0;
    double bytes =
        fmin(handed_over_bytes(survey, region), shape->seconds * machine->core_bandwidth);
    double lines = context->moving_share * bytes / CACHE_LINE_BYTES;
    /* Scattered stores take lines from each other even where no two share a cell. Nothing waits
     * for a store, so twice as many are in flight. */
    if (context->candidate->advice.scatters && isfinite(shape->width))
        lines += context->entries * shape->width / 2;
    return lines * (1 - 1 / threads) / threads * machine->reduction_seconds / LINES_IN_FLIGHT;
}

/* The machine with its costs of communication at one end of their range. */
static MachineModel machine_for(const Survey *survey, Outlook outlook)
{
    MachineModel machine = survey->machine;
    machine.fork_join_seconds *= pow(2, -outlook);
    machine.reduction_seconds *= pow(2, -outlook);
    if (outlook == OUTLOOK_LOW) {
        machine.fork_join_seconds = fmax(machine.fork_join_seconds, FAR_FORK_JOIN_SECONDS);
        machine.reduction_seconds = fmax(machine.reduction_seconds, FAR_HAND_OFF_SECONDS);
    }
    return machine;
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

static void add_wavefront_costs(const MachineModel *machine, const Wavefront *wavefront,
                                const Shape *shape, double spread, Estimate *estimate)
{
    double filling = wavefront->bands - 1;
    estimate->seconds[LIMIT_PARALLELISM] += spread * filling / wavefront->tiles_per_band;
    estimate->seconds[LIMIT_OVERHEAD] += shape->entries * (wavefront->tiles_per_band + filling) *
                                         tile_overhead(machine, wavefront->tile.rows);
}

/* What one thread does at a time bounds the whole, and holds the others up well before that. In an
 * ordered loop a thread also waits for any longer iteration before its own. */
static void add_rewrite_costs(const Rewrite *rewrite, const Shape *shape, double spread,
                              Estimate *estimate)
{
    double serial = rewrite->serial_share * shape->seconds;
    estimate->seconds[LIMIT_OVERHEAD] += hypot(spread, serial) - spread;
    if (rewrite->is_ordered && shape->finding->irregular)
        estimate->seconds[LIMIT_IMBALANCE] +=
            spread * IRREGULAR_STRAGGLING * log2(shape->seconds / spread);
}

static Estimate model_on(const Survey *survey, const Scenario *scenario, const Region *region,
                         double cores)
{
    const Candidate *candidate = survey_context(survey, region)->candidate;
    Shape shape = shape_of(survey, scenario, region);
    if (cores <= 1 || region->already_parallel)
        return (Estimate){.seconds[LIMIT_CORES] = shape.seconds};

    bool is_rewritten = candidate_is_rewritten(candidate) && !scenario->nests;
    bool is_pipeline = candidate->finding.verdict == VERDICT_DOACROSS &&
                       candidate != scenario->freed && !is_rewritten;
    Wavefront wavefront = is_pipeline && candidate->advice.edits
                              ? wavefront_of(survey, region, cores)
                              : (Wavefront){0};
    if (wavefront.bands > 0) {
        shape.width = round(region->finding.trip_count);
        shape.is_discrete = true;
    }
    double threads = fmin(cores, shape.width);
    double spread = shape.seconds * busiest_share(&shape, cores);
    /* Without a pragma the programmer is free to choose a schedule that fits. */
    bool is_balanced = scenario->nests || !candidate->advice.pragma || candidate->advice.balanced;
    double uneven = spread * imbalance_factor(&shape, is_balanced, threads, scenario->outlook);
    double memory = memory_seconds(survey, region, &shape, threads, scenario->outlook);
    double outlining = scenario->outlook == OUTLOOK_LOW ? OUTLINING_SHARE * spread : 0;
    MachineModel machine = machine_for(survey, scenario->outlook);
    Estimate estimate = {{
        [LIMIT_CORES] = shape.seconds / cores,
        [LIMIT_PARALLELISM] = fmax(spread - shape.seconds / cores, 0),
        [LIMIT_IMBALANCE] = uneven,
        [LIMIT_BANDWIDTH] = fmax(memory - spread - uneven, 0),
        [LIMIT_OVERHEAD] = shape.entries / survey->concurrency *
                               entry_overhead(&machine, &candidate->finding, cores) +
                           outlining,
        [LIMIT_MOVEMENT] = movement_seconds(survey, &machine, region, &shape, threads),
    }};
    if (is_rewritten)
        add_rewrite_costs(&candidate->advice.rewrite, &shape, spread, &estimate);
    else if (wavefront.bands > 0)
        add_wavefront_costs(&machine, &wavefront, &shape, spread, &estimate);
    else if (is_pipeline)
        add_doacross_costs(&machine, &shape, &candidate->finding, cores, &estimate);
    return estimate;
}

/* A measurement gives the total, and the model only divides what is lost. */
static Estimate predict_on(const Survey *survey, const Scenario *scenario, const Region *region,
                           double cores)
{
    const Context *context = survey_context(survey, region);
    Estimate estimate = model_on(survey, scenario, region, cores);
    double measured = candidate_measured_speedup(context->candidate, scenario->cores);
    if (measured == 0 || scenario->nests || context->candidate == scenario->freed)
        return estimate;
    double total = context->seconds / measured * (1 - scenario->outlook * MEASURING_ERROR);
    double work = fmin(estimate.seconds[LIMIT_CORES], total);
    double modelled_loss = estimate_total(&estimate) - estimate.seconds[LIMIT_CORES];
    for (int limit = 0; limit < LIMIT_COUNT && modelled_loss > 0; limit++)
        estimate.seconds[limit] *= (total - work) / modelled_loss;
    estimate.seconds[LIMIT_CORES] = work;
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
