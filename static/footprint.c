#include "static/footprint.h"

#include <math.h>

enum {
    MAX_WRITES = 800000,
    NEIGHBOURS = 6,    /* earlier writes that a new one may be joined to */
    WIDEST_UNROLL = 8, /* an access this many of its own widths from the next leaves no real gap */
    RADIX_BITS = 11,
    PILOT_STEPS = 20000,
    /* Running a share s of n iterations tries each possible conflict with chance s * s, which is
     * worth n * s * s trials. */
    WANTED_PAIRS = 600,
    FEWEST_PAIRS = 90,
    TARGET_SEARCH_ITERATIONS = 1000,
};

typedef struct {
    uint64_t begin;
    uint32_t size;
    int32_t iteration;
    int16_t site;
    bool is_shared;
} Write;

typedef struct {
    LoopAnalysis *analysis;
    Footprint *footprint;
    Interpreter *interpreter;
    const bool *summarised;
    GArray *writes;
    int32_t *depths;   /* by iteration: the chain that leads to it; NULL unless all of them run */
    bool checks_reads; /* the second pass, once the writes are sorted and apart */
    bool has_overflowed;
} Survey;

static void note_overlap(Survey *survey, Write *write, int site, int64_t iteration)
{
    Footprint *footprint = survey->footprint;
    int64_t low = MIN(write->iteration, iteration), high = MAX(write->iteration, iteration);
    footprint->overlaps[site] = footprint->overlaps[write->site] = true;
    footprint->widest = MAX(footprint->widest, high - low);
    if (!footprint->overlap_count ||
        high - low < footprint->witnesses[1] - footprint->witnesses[0]) {
        footprint->witnesses[0] = low;
        footprint->witnesses[1] = high;
    }
    footprint->overlap_count += !write->is_shared;
    write->is_shared = true;
}

static void add_write(Survey *survey, int site, uint64_t begin, uint64_t size)
{
    int32_t iteration = (int32_t)survey->interpreter->iteration;
    for (guint i = survey->writes->len; i > 0 && i + NEIGHBOURS > survey->writes->len; i--) {
        Write *near = &g_array_index(survey->writes, Write, i - 1);
        uint64_t low = MIN(near->begin, begin), high = MAX(near->begin + near->size, begin + size);
        if (near->iteration != iteration)
            break;
        if (high - low <= near->size + size && high - low <= UINT32_MAX) {
            *near = (Write){low, (uint32_t)(high - low), iteration, near->site, false};
            return;
        }
    }
    Write write = {begin, (uint32_t)size, iteration, (int16_t)site, false};
    survey->has_overflowed |= survey->writes->len == MAX_WRITES || size > UINT32_MAX;
    if (!survey->has_overflowed)
        g_array_append_val(survey->writes, write);
}

static void extend_chain(Survey *survey, int64_t writer)
{
    int64_t reader = survey->interpreter->iteration;
    if (!survey->depths || writer >= reader || reader >= survey->footprint->iterations)
        return;
    survey->depths[reader] = MAX(survey->depths[reader], survey->depths[writer] + 1);
    survey->footprint->longest_chain =
        MAX(survey->footprint->longest_chain, survey->depths[reader]);
}

/* A load whose value the replay used must not meet even its own iteration's writes. */
static void check_read(Survey *survey, const Step *load, uint64_t begin, uint64_t size)
{
    Write *writes = (Write *)survey->writes->data;
    guint low = 0, high = survey->writes->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (writes[middle].begin + writes[middle].size <= begin)
            low = middle + 1;
        else
            high = middle;
    }
    survey->interpreter->steps_left -= 4;
    for (; low < survey->writes->len && writes[low].begin < begin + size; low++) {
        survey->interpreter->steps_left--;
        if (writes[low].iteration != survey->interpreter->iteration ||
            (load->is_evaluated && !load->is_suspect)) {
            note_overlap(survey, &writes[low], load->site, survey->interpreter->iteration);
            extend_chain(survey, writes[low].iteration);
            if (survey->footprint->widest > 1)
                return;
        }
    }
}

static void touch(Survey *survey, const Step *step, uint64_t begin, uint64_t size)
{
    if (size == 0 || size >= UNBOUNDED || begin >= UNBOUNDED)
        return;
    Interval *bytes = &survey->footprint->bytes[step->site];
    if (survey->checks_reads)
        check_read(survey, step, begin, size);
    else
        *bytes = interval_union(*bytes, (Interval){(int64_t)begin, (int64_t)(begin + size - 1)});
    if (step->op.opcode == OP_STORE && !survey->summarised[step->site])
        add_write(survey, step->site, begin, size);
}

static void on_access(void *data, Access *access)
{
    Survey *survey = data;
    access->has_bits = false;
    if (access->is_transient)
        return;
    if (access->has_address)
        touch(survey, access->step, access->address, access->size);
    else
        survey->footprint->is_lost[access->step->site] = true;
}

static void on_repeat(void *data, const Access *last, int64_t stride, int64_t count)
{
    Survey *survey = data;
    uint64_t gap = stride < 0 ? -(uint64_t)stride : (uint64_t)stride;
    bool needs_only_extent = !survey->checks_reads && (last->step->op.opcode == OP_LOAD ||
                                                       survey->summarised[last->step->site]);
    if (!last->has_address || last->is_transient)
        return;
    if (gap <= WIDEST_UNROLL * last->size || needs_only_extent) {
        touch(survey, last->step, last->address - (stride < 0 ? gap * count : 0),
              gap * count + last->size);
        return;
    }
    for (int64_t i = 1; i <= count && --survey->interpreter->steps_left > 0; i++)
        touch(survey, last->step, last->address + (uint64_t)stride * i, last->size);
}

static int64_t last_iteration(const Survey *survey)
{
    Instance *instance = survey->analysis->instance;
    return instance_trips(instance, instance->loop)->last_bound;
}

static Interpreter *start(Survey *survey, const bool *traced, int64_t steps)
{
    Observer observer = {.access = on_access, .repeat = on_repeat, .data = survey};
    return survey->interpreter = interpreter_new(
               survey->analysis, &(SliceRequest){.traced = traced}, observer, steps);
}

/* Picks the share of the iterations to run: all where that is cheap, and otherwise enough that
 * both ends of some conflict are likely to be among them. 0 where even that takes too long. */
static double choose_share(Survey *survey, const bool *traced, int64_t most_steps)
{
    double trips = (double)last_iteration(survey) + 1;
    g_autoptr(Interpreter) interpreter = start(survey, traced, most_steps / 8);
    if (last_iteration(survey) >= UNBOUNDED || interpreter->slice->is_sequential)
        return 1;
    int64_t iteration = last_iteration(survey) / 2, done = 0, spent = 0;
    for (; spent < PILOT_STEPS && iteration + done <= last_iteration(survey); done++) {
        if (interpreter_run(interpreter, iteration + done) == ITERATION_UNFINISHED)
            return 0;
        spent = most_steps / 8 - interpreter->steps_left;
    }
    double cost = (double)spent / (double)MAX(done, 1) * trips;
    double room =
        MAX_WRITES / 2.0 / ((double)survey->writes->len / (double)MAX(done, 1) * trips + 1);
    double share =
        fmin(fmin(fmax((double)most_steps / 4 / cost, sqrt(WANTED_PAIRS / trips)), room), 1);
    if (share > 0.6 && room >= 1 && cost < (double)most_steps)
        return 1;
    share = fmin(share, (double)most_steps / cost);
    return share * share * trips >= FEWEST_PAIRS || share == 1 ? share : 0;
}

/* Returns whether it came to the loop's end. Each pass picks the same iterations. */
static bool run_pass(Survey *survey, const bool *traced, int64_t steps)
{
    Footprint *footprint = survey->footprint;
    g_autoptr(Interpreter) interpreter = start(survey, traced, steps);
    g_autoptr(GRand) random =
        g_rand_new_with_seed((guint32)survey->analysis->instance->sampled_iteration);
    int64_t last = last_iteration(survey), iteration = 0, done = 0;
    IterationEnd end = ITERATION_GOES_ON;
    for (; end == ITERATION_GOES_ON && iteration <= last && iteration < INT32_MAX;
         iteration++, done++) {
        end = interpreter_run(interpreter, iteration);
        if (survey->analysis->wanted_targets->len && done > TARGET_SEARCH_ITERATIONS)
            end = ITERATION_UNFINISHED;
        if (footprint->share < 1)
            iteration += (int64_t)(log(1 - g_rand_double(random)) / log(1 - footprint->share));
    }
    footprint->table_reads += interpreter->table_reads;
    footprint->unknown_call = interpreter->unknown_call;
    footprint->iterations = footprint->share < 1 ? last + 1 : done;
    return interpreter_has_ended(interpreter, end) ||
           (end == ITERATION_GOES_ON && iteration > last);
}

/* A comparison sort would cost more than the rest of the check. */
static void sort_writes(GArray *writes)
{
    Write *from = (Write *)writes->data;
    uint64_t differing = 0;
    bool is_sorted = true;
    for (guint i = 1; i < writes->len; i++) {
        differing |= from[i].begin ^ from[0].begin;
        is_sorted = is_sorted && from[i - 1].begin <= from[i].begin;
    }
    g_autofree Write *spare = is_sorted ? NULL : g_new(Write, writes->len);
    for (int shift = 0; !is_sorted && shift < 64 && differing >> shift; shift += RADIX_BITS) {
        guint next[(1 << RADIX_BITS) + 1] = {0}, mask = (1 << RADIX_BITS) - 1;
        for (guint i = 0; i < writes->len; i++)
            next[(from[i].begin >> shift & mask) + 1]++;
        for (guint digit = 0; digit < mask; digit++)
            next[digit + 1] += next[digit];
        for (guint i = 0; i < writes->len; i++)
            spare[next[from[i].begin >> shift & mask]++] = from[i];
        memcpy(from, spare, writes->len * sizeof(Write));
    }
}

/* Notes the writes that overlap, and trims them so that each byte is listed once. */
static void separate_writes(Survey *survey)
{
    Write *writes = (Write *)survey->writes->data;
    guint kept = 0;
    sort_writes(survey->writes);
    for (guint i = 0; i < survey->writes->len; i++) {
        Write write = writes[i];
        uint64_t end = write.begin + write.size,
                 taken = kept ? writes[kept - 1].begin + writes[kept - 1].size : 0;
        if (write.begin < taken) {
            if (writes[kept - 1].iteration != write.iteration) {
                note_overlap(survey, &write, writes[kept - 1].site, writes[kept - 1].iteration);
                /* Trimming hides who else wrote these bytes. */
                survey->footprint->widest = UNBOUNDED;
            }
            if (end <= taken)
                continue;
            write.size = (uint32_t)(end - taken);
            write.begin = taken;
        }
        writes[kept++] = write;
    }
    g_array_set_size(survey->writes, kept);
}

static bool repeats_store(const Survey *survey, const bool *traced, const AccessSite *load)
{
    const GArray *sites = survey->analysis->sites;
    for (int i = 0; i < (int)sites->len; i++) {
        const AccessSite *store = site_at(sites, i);
        if (traced[i] && store->is_write && !survey->summarised[i] &&
            store->point.block == load->point.block && store->size >= load->size &&
            !store->is_partial && linear_equal(&store->address, &load->address))
            return true;
    }
    return false;
}

static bool meets_any(const Survey *survey, int site, const bool *among)
{
    for (int i = 0; i < (int)survey->analysis->sites->len; i++)
        if (among[i] && intervals_meet(survey->footprint->bytes[i], survey->footprint->bytes[site]))
            return true;
    return false;
}

Footprint *footprint_new(LoopAnalysis *analysis, const bool *traced, const bool *summarised,
                         int64_t steps)
{
    int count = (int)analysis->sites->len;
    Footprint *footprint = g_new0(Footprint, 1);
    footprint->bytes = g_new(Interval, count + 1);
    footprint->is_lost = g_new0(bool, count + 1);
    footprint->overlaps = g_new0(bool, count + 1);
    g_autoptr(GArray) writes = g_array_new(false, false, sizeof(Write));
    g_autofree bool *listed = g_new0(bool, count + 1);
    g_autofree bool *reads = g_new0(bool, count + 1);
    Survey survey = {
        .analysis = analysis, .footprint = footprint, .summarised = summarised, .writes = writes};
    for (int i = 0; i < count; i++) {
        footprint->bytes[i] = INTERVAL_EMPTY;
        listed[i] = traced[i] && site_at(analysis->sites, i)->is_write && !summarised[i];
    }
    footprint->unknown_call = NO_BLOCK;
    footprint->share = choose_share(&survey, traced, steps);
    g_array_set_size(writes, 0);
    footprint->is_complete = footprint->share > 0 && run_pass(&survey, traced, steps * 3 / 2);
    separate_writes(&survey);
    bool has_reads = false;
    for (int i = 0; i < count; i++) {
        const AccessSite *site = site_at(analysis->sites, i);
        reads[i] = traced[i] && !site->is_write && meets_any(&survey, i, listed) &&
                   !repeats_store(&survey, traced, site);
        has_reads |= reads[i];
    }
    /* Where writes overlap, a byte's last writer is no longer known. */
    bool has_chains = has_reads && footprint->share == 1 && !footprint->overlap_count;
    g_autofree int32_t *depths = g_new0(int32_t, has_chains ? footprint->iterations : 0);
    survey.depths = depths;
    survey.checks_reads = true;
    footprint->is_exact = !survey.has_overflowed && footprint->is_complete;
    if (footprint->is_exact && has_reads && !run_pass(&survey, reads, steps * 2))
        footprint->is_exact = false;
    /* Joined ranges keep the name of only one site. */
    memcpy(reads, footprint->overlaps, count * sizeof(bool));
    for (int i = 0; i < count; i++)
        footprint->overlaps[i] = traced[i] && meets_any(&survey, i, reads);
    return footprint;
}

void footprint_free(Footprint *footprint)
{
    if (!footprint)
        return;
    g_free(footprint->bytes);
    g_free(footprint->is_lost);
    g_free(footprint->overlaps);
    g_free(footprint);
}
