#include "static/shadow.h"

#include "static/critical_path.h"

enum { PAGE_SHIFT = 5, PAGE_CELLS = 1 << PAGE_SHIFT, MAX_PAGES = 16000, MAX_CONFLICTS = 4096 };

/* Rounds are 0 where there has been no such access. */
typedef struct {
    uint64_t bits;
    Moment time;
    int32_t written, surely_written, written_before, read;
    uint16_t writer, writer_before, reader;
    bool has_bits, is_used;
    bool is_running; /* it holds a total that began in an earlier iteration */
} ShadowCell;

static ShadowCell *cell_at(Shadow *shadow, uint64_t index, bool creates)
{
    uint64_t number = (index >> PAGE_SHIFT) + 1;
    size_t slot = (number ^ number >> 6) % G_N_ELEMENTS(shadow->recent);
    if (shadow->recent[slot].number != number) {
        void *page = g_hash_table_lookup(shadow->pages, GSIZE_TO_POINTER(number));
        if (!page && !creates)
            return NULL;
        if (!page) {
            page = g_new0(ShadowCell, PAGE_CELLS);
            g_hash_table_insert(shadow->pages, GSIZE_TO_POINTER(number), page);
            shadow->interpreter->steps_left -= PAGE_CELLS;
            if (g_hash_table_size(shadow->pages) > MAX_PAGES)
                shadow->interpreter->steps_left = 0;
        }
        shadow->recent[slot].number = number;
        shadow->recent[slot].page = page;
    }
    return (ShadowCell *)shadow->recent[slot].page + (index & (PAGE_CELLS - 1));
}

static const AccessSite *site_of(const Shadow *shadow, int site)
{
    return site_at(shadow->interpreter->analysis->sites, site);
}

static void add_conflict(Shadow *shadow, DependenceKind kind, int source, int sink, int32_t round,
                         bool is_possible)
{
    const AccessSite *earlier = site_of(shadow, source), *later = site_of(shadow, sink);
    if (earlier->is_local || later->is_local)
        return;
    if (earlier->reduction != REDUCTION_NONE && earlier->reduction == later->reduction) {
        shadow->sites[source].collides = shadow->sites[sink].collides = true;
        return;
    }
    int64_t distance =
        shadow->interpreter->iteration - g_array_index(shadow->iterations, int64_t, round - 1);
    gpointer key = GSIZE_TO_POINTER((size_t)source * 40009 + sink);
    int place = GPOINTER_TO_INT(g_hash_table_lookup(shadow->known_conflicts, key));
    if (place) {
        Conflict *known = &g_array_index(shadow->conflicts, Conflict, place - 1);
        known->varies |= known->distance != distance;
        known->distance = MIN(known->distance, distance);
        known->is_possible &= is_possible;
    } else if (shadow->conflicts->len < MAX_CONFLICTS || kind != DEPENDENCE_OUTPUT) {
        Conflict conflict = {kind, source, sink, distance, false, is_possible};
        g_array_append_val(shadow->conflicts, conflict);
        g_hash_table_insert(shadow->known_conflicts, key, GINT_TO_POINTER(shadow->conflicts->len));
    } else {
        shadow->is_full = true;
    }
}

static bool may_be_skipped(const Shadow *shadow, uint64_t address)
{
    Interval byte = {(int64_t)address, (int64_t)address};
    for (guint i = 0; i < shadow->skipping->len; i++) {
        const SiteRecord *store = &shadow->sites[g_array_index(shadow->skipping, int, i)];
        if (store->has_skipped && intervals_meet(store->skipped, byte))
            return true;
    }
    return false;
}

static void read_cell(Shadow *shadow, ShadowCell *cell, const Access *access, uint64_t address)
{
    int site = access->step->site;
    SiteRecord *record = &shadow->sites[site];
    if (cell->written == shadow->round)
        shadow->sites[cell->writer].feeds_load = true;
    if (cell->is_running && cell->written == shadow->round &&
        site_of(shadow, site)->reduction == REDUCTION_NONE)
        add_conflict(shadow, DEPENDENCE_FLOW, cell->writer, site, cell->written_before, false);
    if (cell->surely_written == shadow->round) {
        record->has_covered_read = true;
        return;
    }
    if (may_be_skipped(shadow, address))
        return;
    record->has_exposed_read = true;
    record->exposed_byte = address;
    if (cell->written == shadow->round && cell->written_before)
        add_conflict(shadow, DEPENDENCE_FLOW, cell->writer_before, site, cell->written_before,
                     true);
    else if (cell->written && cell->written != shadow->round)
        add_conflict(shadow, DEPENDENCE_FLOW, cell->writer, site, cell->written,
                     record->may_follow_lost_store);
    cell->is_used |= access->step->is_evaluated && !access->step->is_suspect;
    /* An earlier plain read matters more than this one, since any later write conflicts with it. */
    if (!cell->read ||
        (site_of(shadow, cell->reader)->reduction && !site_of(shadow, site)->reduction)) {
        cell->read = shadow->round;
        cell->reader = site;
    }
}

static void write_cell(Shadow *shadow, ShadowCell *cell, const Access *access)
{
    int site = access->step->site;
    if (cell->is_used)
        shadow->rewritten = cell->reader;
    if (cell->read && cell->read != shadow->round)
        add_conflict(shadow, DEPENDENCE_ANTI, cell->reader, site, cell->read,
                     cell->written == cell->read && cell->surely_written != cell->read);
    if (cell->written != shadow->round) {
        shadow->sites[site].writes_first = true;
        shadow->sites[site].has_strayed |= cell->written != shadow->round - 1;
        if (site_of(shadow, site)->is_fixed && !site_of(shadow, site)->is_local) {
            shadow->filled++;
            shadow->fills_vary |= access->reach != REACH_SURE || cell->written != shadow->round - 1;
        }
        if (cell->written)
            add_conflict(shadow, DEPENDENCE_OUTPUT, cell->writer, site, cell->written, false);
        cell->written_before = cell->written;
        cell->writer_before = cell->writer;
        cell->time.local = 0;
    }
    cell->is_running = site_of(shadow, site)->reduction != REDUCTION_NONE &&
                       (cell->written == shadow->round ? cell->is_running : cell->written != 0);
    if (cell->read != shadow->round || site_of(shadow, cell->reader)->reduction)
        cell->read = 0;
    cell->written = shadow->round;
    cell->writer = site;
    if (access->reach == REACH_SURE) {
        cell->surely_written = shadow->round;
        cell->time = access->time;
    } else {
        cell->time = (Moment){MAX(cell->time.overall, access->time.overall),
                              MAX(cell->time.local, access->time.local)};
    }
}

static void wait_for_store(const Shadow *shadow, const ShadowCell *cell, Access *access)
{
    const AccessSite *load = site_of(shadow, access->step->site);
    if (load->reduction != REDUCTION_NONE &&
        load->reduction == site_of(shadow, cell->writer)->reduction)
        return;
    float delay = critical_path_forwarding(shadow->interpreter->analysis, access->step->id);
    access->time.overall = MAX(access->time.overall, cell->time.overall + delay);
    access->time.local =
        MAX(access->time.local, delay + (cell->written == shadow->round ? cell->time.local : 0));
}

/* Bytes that no store reached may still have come from the iterations that were left out. */
static void wait_for_skipped(const Shadow *shadow, Access *access)
{
    Interval byte = access->has_address
                        ? (Interval){(int64_t)access->address, (int64_t)access->address}
                        : INTERVAL_ALL;
    for (guint i = 0; i < shadow->skipping->len; i++) {
        int site = g_array_index(shadow->skipping, int, i);
        const SiteRecord *store = &shadow->sites[site];
        const LoopForest *forest = shadow->interpreter->analysis->instance->forest;
        bool is_in_same_loop = forest->loop_of[site_of(shadow, site)->point.block] ==
                               forest->loop_of[site_of(shadow, access->step->site)->point.block];
        bool is_recent =
            store->has_skipped && !is_in_same_loop && intervals_meet(store->skipped, byte);
        if (is_recent || intervals_meet(store->skipped_before, byte))
            wait_for_store(shadow,
                           &(ShadowCell){.time = store->time,
                                         .written = shadow->round - !is_recent,
                                         .writer = site},
                           access);
    }
}

static void follow_load(Shadow *shadow, Access *access, uint64_t first, uint64_t last)
{
    const AccessSite *site = site_of(shadow, access->step->site);
    int width = 1 << shadow->shift;
    bool has_all = access->size <= 8;
    access->bits = 0;
    for (uint64_t index = first; index <= last; index++) {
        ShadowCell *cell = cell_at(shadow, index, site->rival != NO_SITE || site->may_collide);
        if (cell && access->is_transient && cell->written != shadow->round)
            cell = NULL;
        if (cell && !access->is_transient)
            read_cell(shadow, cell, access, index << shadow->shift);
        has_all = has_all && cell && cell->written && cell->has_bits;
        if (!cell || !cell->written)
            continue;
        access->is_stored = true;
        if (has_all)
            access->bits |= cell->bits << (8 * width * (index - first));
        if (shadow->interpreter->is_timed)
            wait_for_store(shadow, cell, access);
    }
    access->has_bits = has_all;
    if (!access->is_stored && (site->may_be_written || site->rival != NO_SITE))
        wait_for_skipped(shadow, access);
}

static void note_lost(Shadow *shadow, int site)
{
    const LoopAnalysis *analysis = shadow->interpreter->analysis;
    shadow->sites[site].is_lost = true;
    for (int i = 0; site_of(shadow, site)->is_write && i < (int)analysis->sites->len; i++)
        shadow->sites[i].may_follow_lost_store |= sites_share_object(
            analysis->instance->graph, site_of(shadow, site), site_of(shadow, i));
}

static void follow(void *data, Access *access)
{
    Shadow *shadow = data;
    SiteRecord *record = &shadow->sites[access->step->site];
    int width = 1 << shadow->shift;
    /* Stores are no longer followed then, so the rest of the iteration would only seem lost. */
    if (shadow->interpreter->steps_left <= 0)
        return;
    record->has_run = true;
    record->has_lasting_access |= !access->is_transient;
    if (!access->has_address && !record->is_lost)
        note_lost(shadow, access->step->site);
    if (!access->has_address && site_of(shadow, access->step->site)->may_be_written)
        wait_for_skipped(shadow, access);
    if (!access->has_address || access->size == 0)
        return;
    shadow->interpreter->steps_left -= 1 + (int64_t)MIN(access->size >> shadow->shift, INT32_MAX);
    if (shadow->interpreter->steps_left <= 0 || access->address >= UNBOUNDED)
        return;
    Interval bytes = {(int64_t)access->address, (int64_t)(access->address + access->size - 1)};
    record->bytes = interval_union(record->bytes, bytes);
    record->skipped = interval_union(record->skipped, bytes);
    if ((access->address | access->size) & (width - 1)) {
        shadow->is_misaligned = true;
        access->has_bits = false;
    }
    uint64_t first = bytes.low >> shadow->shift, last = bytes.high >> shadow->shift;
    if (access->step->op.opcode == OP_LOAD) {
        follow_load(shadow, access, first, last);
        return;
    }
    record->time = access->time;
    for (uint64_t index = first; index <= last; index++) {
        ShadowCell *cell = cell_at(shadow, index, true);
        if (access->is_transient)
            *cell = (ShadowCell){
                .time = access->time, .written = shadow->round, .writer = access->step->site};
        else
            write_cell(shadow, cell, access);
        cell->has_bits = access->has_bits && access->reach == REACH_SURE;
        if (cell->has_bits)
            cell->bits = truncate_to(access->bits >> (8 * width * (index - first) % 64), width);
    }
}

static void note_skip(void *data, int site)
{
    Shadow *shadow = data;
    if (!shadow->sites[site].has_ever_skipped)
        g_array_append_val(shadow->skipping, site);
    shadow->sites[site].has_skipped = shadow->sites[site].has_ever_skipped = true;
}

static int common_shift(const GArray *sites)
{
    int64_t sizes = 8;
    for (int i = 0; i < (int)sites->len; i++)
        if (site_at(sites, i)->value)
            sizes |= site_at(sites, i)->is_partial ? 4 : site_at(sites, i)->size;
    return __builtin_ctzll(sizes);
}

Shadow *shadow_new(LoopAnalysis *analysis, const ShadowOptions *options)
{
    Shadow *shadow = g_new(Shadow, 1);
    *shadow = (Shadow){
        .sites = g_new(SiteRecord, analysis->sites->len + 1),
        .conflicts = g_array_new(false, false, sizeof(Conflict)),
        .rewritten = NO_SITE,
        .shift = options->follows_bytes ? 0 : common_shift(analysis->sites),
        .pages = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .known_conflicts = g_hash_table_new(NULL, NULL),
        .skipping = g_array_new(false, false, sizeof(int)),
        .iterations = g_array_new(false, false, sizeof(int64_t)),
    };
    for (guint i = 0; i < analysis->sites->len; i++)
        shadow->sites[i] = (SiteRecord){.bytes = INTERVAL_EMPTY};
    SliceRequest request = {
        .traced = options->traced, .follows_data = true, .weights = options->weights};
    Observer observer = {.access = follow,
                         .skip = note_skip,
                         .data = shadow,
                         .trusts_suspects = options->trusts_suspects,
                         .trip_limit = options->trip_limit};
    shadow->interpreter = interpreter_new(analysis, &request, observer, options->steps);
    return shadow;
}

void shadow_free(Shadow *shadow)
{
    if (!shadow)
        return;
    interpreter_free(shadow->interpreter);
    g_free(shadow->sites);
    g_array_unref(shadow->conflicts);
    g_hash_table_unref(shadow->pages);
    g_hash_table_unref(shadow->known_conflicts);
    g_array_unref(shadow->skipping);
    g_array_unref(shadow->iterations);
    g_free(shadow);
}

IterationEnd shadow_run(Shadow *shadow, int64_t iteration)
{
    g_array_append_val(shadow->iterations, iteration);
    shadow->round++;

    for (guint i = 0;
         shadow->interpreter->observer.trip_limit && i < shadow->interpreter->analysis->sites->len;
         i++) {
        shadow->sites[i].skipped_before =
            shadow->sites[i].has_skipped ? shadow->sites[i].skipped : INTERVAL_EMPTY;
        shadow->sites[i].has_skipped = false;
        shadow->sites[i].skipped = INTERVAL_EMPTY;
    }
    int64_t filled_before = shadow->filled;
    shadow->filled = 0;
    IterationEnd end = interpreter_run(shadow->interpreter, iteration);
    /* A loop that tests first ends with an iteration that does nothing. */
    bool is_whole = end == ITERATION_GOES_ON || (end == ITERATION_WAS_LAST && shadow->filled > 0);
    shadow->fills_vary |= is_whole && shadow->round > 1 && shadow->filled != filled_before;
    return end;
}
