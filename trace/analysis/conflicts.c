/* The conflict detector. Each shadow cell has the times of its last write and read. An access
 * conflicts, at the level of some loop, with one that happened in the same entry of that loop but
 * before its present iteration.
 *
 * Needs the levels' start times from levels.c. A cell keeps one reader, so an anti-dependence names
 * only one of its sources. Iterations that the compiler has joined into one are not compared. */
#include "trace/analysis/conflict_table.h"
#include "trace/analysis/taint.h"

enum { FOLLOWED_AFTER_USE = 64 }; /* enough to tell an induction variable */

/* State outside memory gets shadow cells at kernel addresses, which no program can touch. */
#define OUTSIDE_MEMORY UINT64_C(0xffff800000000000)

/* One access, on its way through the cells. */
typedef struct {
    uint64_t start;
    SiteId site;
    Taint *taint;
} CellAccess;

static inline int carrier_of(const TraceWalk *walk, Time time)
{
    for (int i = walk->level_count - 1; i >= 0 && time < walk->iteration_time[i]; i--)
        if (time >= walk->entry_time[i])
            return i;
    return NO_LEVEL;
}

/* A bit for each level at which an earlier iteration read the cell, where the value dates from
 * before that level's entry. */
static inline uint32_t earlier_reads(const TraceWalk *walk, const ShadowCell *cell)
{
    int i = walk->level_count - 1;
    while (i >= 0 && cell->read_time < walk->entry_time[i])
        i--;
    if (i < 0)
        return 0;
    uint32_t own = UINT32_C(1) << (SITE_BITS + i);
    uint32_t levels = cell->read_mark & LEVELS_MASK & (2 * own - 1);
    if (cell->read_time >= walk->iteration_time[i])
        return levels;
    if (G_LIKELY(!walk->is_function[i]))
        return cell->write_time < walk->entry_time[i] ? levels | own : levels;
    const CallState *calls = &walk->levels[i].calls;
    if (calls->group->len == 0 ||
        cell->read_time < g_array_index(calls->group, FinishedCall, 0).start)
        return levels & ~own;
    bool is_input = calls_hold(calls, cell->read_time) && !calls_hold(calls, cell->write_time);
    return is_input ? levels | own : levels;
}

/* Whether memory cannot carry a dependence: the frames of the iteration's calls, and the libraries'
 * thread-local variables. */
static inline bool is_unshared(const TraceWalk *walk, const Level *level, uint64_t address)
{
    uint64_t frame = level->frame.stack_pointer;
    if (address < frame && address >= walk->stack_bottom)
        return address < frame - ABI_RED_ZONE_BYTES || walk->depth > level->depth;
    return byte_range_holds(walk->options.thread_locals, address) &&
           (walk->note->owner != OWNER_PROGRAM ||
            !byte_range_holds(walk->options.own_thread_locals, address));
}

static Conflict *note_for_calls(TraceWalk *walk, int index, DependenceKind kind, uint32_t mark,
                                const CellAccess *access, uint64_t address, bool was_read)
{
    Conflict conflict = conflict_new(walk, &walk->levels[index], kind, mark & SITE_MASK,
                                     trace_code_address(walk->code, access->site));
    conflict.address = conflict.lowest = conflict.highest = address;
    conflict.count = 1;
    conflict.was_read = was_read;
    return calls_note_conflict(walk, index, &conflict);
}

/* Returns false where the value needs taint analysis, but the access has no Taint to fill. */
static bool note_flow(TraceWalk *walk, int index, const ShadowCell *cell, CellAccess *access,
                      uint64_t address, uint64_t bytes)
{
    const Level *level = &walk->levels[index];
    DependenceKind kind =
        walk->activation->io && !walk->is_in_internal_io ? DEPENDENCE_STATE : DEPENDENCE_FLOW;
    if (is_unshared(walk, level, address))
        return true;
    Conflict *conflict = NULL;
    if (!walk->is_function[index])
        conflict = conflict_find(walk, level, kind, cell->write_mark & SITE_MASK, access->site);
    else if (calls_hold(&level->calls, cell->write_time))
        conflict = note_for_calls(walk, index, kind, cell->write_mark, access, address, false);
    if (!conflict)
        return true;
    bool is_followed =
        !conflict->is_used || (kind == DEPENDENCE_FLOW && conflict->count < FOLLOWED_AFTER_USE);
    if (is_followed && !access->taint)
        return false;
    conflict_count(level, conflict, address, cell->write_time);
    if (!is_followed)
        return true;
    Taint *taint = access->taint;
    taint->bytes |= bytes << (address - access->start) % 64;
    /* The cells of a wide load share their tags. */
    FOR_EACH_BIT (held, taint->tags)
        if (walk->follower.tags[held].conflict == conflict &&
            walk->follower.tags[held].home == access->start)
            return true;
    uint64_t tag = follow_new_tag(walk, conflict, index, access->start);
    taint->tags |= tag;
    taint->folded |= tag;
    taint->stepped |= tag;
    return true;
}

/* It is the first read of what a loop that has just ended wrote. */
static inline bool is_left_behind(const TraceWalk *walk, const ShadowCell *cell)
{
    return walk->ended.result && cell->write_time >= walk->ended.entry &&
           MAX(cell->write_time, cell->read_time) < walk->ended.end;
}

static inline uint32_t next_read_mark(const TraceWalk *walk, const ShadowCell *cell, SiteId site)
{
    uint32_t levels = cell->read_time >= walk->first_time ? earlier_reads(walk, cell) : 0;
    return levels | (levels ? cell->read_mark & SITE_MASK : site);
}

static void note_read_after(TraceWalk *walk, const ShadowCell *cell, uint64_t address)
{
    const GPtrArray *conflicts = walk->ended.result->conflicts;
    uint64_t writer = trace_code_address(walk->code, cell->write_mark & SITE_MASK);
    for (guint i = 0; i < conflicts->len; i++) {
        Conflict *conflict = conflicts->pdata[i];
        if (conflict->kind != DEPENDENCE_OUTPUT || conflict->sink != writer ||
            address < conflict->lowest || address > conflict->highest)
            continue;
        conflict->is_read_after = true;
        conflict->leaves_leftovers |= cell->write_time < walk->ended.last_iteration;
    }
}

static bool read_written_cell(TraceWalk *walk, const ShadowCell *cell, CellAccess *access,
                              uint64_t address, unsigned size)
{
    uint64_t bytes = (1U << size) - 1;
    int level = carrier_of(walk, cell->write_time);
    walk->has_met_flow |= level != NO_LEVEL || cell->write_mark > SITE_MASK;
    if (cell->write_mark & HOLDS_SPILL && walk->follower.spill_count) {
        if (!access->taint)
            return false;
        follow_load_spill(walk, (ByteRange){access->start, address + size - access->start},
                          access->taint);
    }
    FOR_EACH_BIT (marked, (cell->write_mark & LEVELS_MASK) >> SITE_BITS) {
        if ((int)marked < walk->level_count && cell->write_time >= walk->iteration_time[marked] &&
            !note_flow(walk, marked, cell, access, address, bytes))
            return false;
    }
    if (level != NO_LEVEL)
        return note_flow(walk, level, cell, access, address, bytes);
    if (is_left_behind(walk, cell))
        note_read_after(walk, cell, address);
    return true;
}

static inline bool read_cell(TraceWalk *walk, ShadowCell *cell, CellAccess *access,
                             uint64_t address, unsigned size)
{
    bool is_recent = cell->write_time >= walk->quiet_time;
    if (is_recent && cell->write_mark <= SITE_MASK) {
        cell->read_time = walk->clock;
        return true;
    }
    if (cell->write_time >= walk->first_time &&
        !read_written_cell(walk, cell, access, address, size))
        return false;
    if (cell->read_time >= walk->quiet_time)
        return true;
    cell->read_mark = next_read_mark(walk, cell, access->site);
    cell->read_time = walk->clock;
    return true;
}

static void note_overwrite(TraceWalk *walk, int index, const ShadowCell *cell,
                           const CellAccess *access, uint64_t address, uint32_t mark)
{
    const Level *level = &walk->levels[index];
    if (is_unshared(walk, level, address))
        return;
    bool was_flow = cell->read_time >= walk->iteration_time[index];
    if (walk->is_function[index]) {
        if (calls_hold(&level->calls, cell->write_time))
            note_for_calls(walk, index, DEPENDENCE_OUTPUT, cell->write_mark, access, address,
                           calls_hold(&level->calls, cell->read_time));
    } else if (!was_flow) {
        Conflict *conflict = conflict_find(walk, level, DEPENDENCE_OUTPUT, 0, access->site);
        if (!conflict)
            return;
        if (!conflict->source)
            conflict->source = trace_code_address(walk->code, cell->write_mark & SITE_MASK);
        conflict_count(level, conflict, address, cell->write_time);
        conflict->was_read |= cell->read_time != NEVER;
    } else if (!(mark >> (SITE_BITS + index) & 1) && !level->result->is_carried) {
        follow_update(level->result, trace_code_address(walk->code, access->site))->overwrites =
            true;
    }
}

static void note_antis(TraceWalk *walk, const ShadowCell *cell, const CellAccess *access,
                       uint64_t address)
{
    FOR_EACH_BIT (index, earlier_reads(walk, cell) >> SITE_BITS) {
        const Level *level = &walk->levels[index];
        if (is_unshared(walk, level, address))
            continue;
        if (walk->is_function[index]) {
            note_for_calls(walk, index, DEPENDENCE_ANTI, cell->read_mark, access, address, false);
            continue;
        }
        Conflict *conflict =
            conflict_find(walk, level, DEPENDENCE_ANTI, cell->read_mark & SITE_MASK, access->site);
        if (conflict)
            conflict_count(level, conflict, address, cell->read_time);
    }
}

static inline void write_cell(TraceWalk *walk, ShadowCell *cell, const CellAccess *access,
                              uint64_t address, uint32_t mark)
{
    if (cell->write_time < walk->quiet_time) {
        int level =
            cell->write_time >= walk->first_time ? carrier_of(walk, cell->write_time) : NO_LEVEL;
        if (level != NO_LEVEL)
            note_overwrite(walk, level, cell, access, address, mark);
        if (cell->read_time >= walk->first_time)
            note_antis(walk, cell, access, address);
    }
    *cell = (ShadowCell){.write_time = walk->clock, .write_mark = access->site | mark};
}

static inline bool touch_cell(TraceWalk *walk, ShadowCell *cell, CellAccess *access,
                              uint64_t address, unsigned size, const uint32_t *mark)
{
    if (!mark)
        return read_cell(walk, cell, access, address, size);
    write_cell(walk, cell, access, address, *mark);
    return true;
}

/* A write has a `mark`. */
static bool touch_range(TraceWalk *walk, ByteRange range, CellAccess *access, const uint32_t *mark)
{
    for (uint64_t at = range.address, end = at + range.size; at < end;) {
        if (shadow_is_full(walk->shadow))
            return true;
        ShadowPage *page = shadow_page(walk->shadow, at);
        unsigned index = at % PAGE_BYTES / CELL_BYTES;
        ShadowCell *cell = &page->cells[index];
        uint64_t stop = MIN(end, (at | (CELL_BYTES - 1)) + 1);
        bool is_whole = stop - at == CELL_BYTES;
        if (is_whole && !(cell->write_mark & IS_SPLIT)) {
            if (!touch_cell(walk, cell, access, at, CELL_BYTES, mark))
                return false;
            at = stop;
            continue;
        }
        ShadowCell *bytes = shadow_split(walk->shadow, page, index);
        for (; at < stop; at++)
            if (!touch_cell(walk, &bytes[at % CELL_BYTES], access, at, 1, mark))
                return false;
        if (is_whole && mark)
            *cell = bytes[0];
    }
    return true;
}

bool conflicts_read(TraceWalk *walk, ByteRange range, SiteId site, Taint *taint)
{
    return touch_range(walk, range, &(CellAccess){range.address, site, taint}, NULL);
}

void conflicts_write(TraceWalk *walk, ByteRange range, SiteId site, uint32_t mark)
{
    if (walk->is_screened)
        screen_expel(&walk->shadow->screen, range);
    touch_range(walk, range, &(CellAccess){.start = range.address, .site = site}, &mark);
}

static inline bool are_alike(const ShadowCell *first, const ShadowCell *second)
{
    /* Field by field, since a wide load would wait for the narrow stores before it. */
    return first->write_time == second->write_time && first->read_time == second->read_time &&
           first->write_mark == second->write_mark && first->read_mark == second->read_mark;
}

/* Where all the cells of an access are equal, as is usual, the first is checked and copied to the
 * rest. */
static __attribute__((noinline)) bool touch_slowly(TraceWalk *walk, ByteRange range, SiteId site,
                                                   bool writes)
{
    const uint32_t no_mark = 0, *mark = writes ? &no_mark : NULL;
    CellAccess access = {.start = range.address, .site = site};
    unsigned offset = range.address % PAGE_BYTES, count = range.size / CELL_BYTES;
    ShadowPage *page = shadow_page(walk->shadow, range.address);
    ShadowCell *cells = &page->cells[offset / CELL_BYTES];
    if (range.size == 1 && cells->write_mark & IS_SPLIT)
        return touch_cell(walk, &page->bytes[offset], &access, range.address, 1, mark);
    if ((offset | range.size) % CELL_BYTES || offset + range.size > PAGE_BYTES ||
        cells->write_mark & IS_SPLIT)
        return touch_range(walk, range, &access, mark);
    for (unsigned i = 1; i < count; i++)
        if (!are_alike(&cells[i], cells))
            return touch_range(walk, range, &access, mark);
    if (!touch_cell(walk, cells, &access, range.address, CELL_BYTES, mark))
        return false;
    for (unsigned i = 1; i < count; i++)
        cells[i] = cells[0];
    return true;
}

/* The fast paths, for an access without a conflict. `twin` is the second cell of an 8-byte access,
 * or else `cell`. They return false, and change nothing, where the slow path is needed. */
static inline __attribute__((always_inline)) bool
read_quietly(const TraceWalk *walk, ShadowCell *cell, ShadowCell *twin, SiteId site)
{
    if (cell->write_mark > SITE_MASK)
        return false;
    if (cell->write_time < walk->quiet_time) {
        if (cell->write_time >= walk->first_time &&
            (is_left_behind(walk, cell) || carrier_of(walk, cell->write_time) != NO_LEVEL))
            return false;
        if (cell->read_time >= walk->quiet_time)
            return true;
        twin->read_mark = cell->read_mark = next_read_mark(walk, cell, site);
    }
    twin->read_time = cell->read_time = walk->clock;
    return true;
}

static inline bool write_quietly(const TraceWalk *walk, ShadowCell *cell, ShadowCell *twin,
                                 SiteId site)
{
    if (cell->write_time < walk->quiet_time &&
        MAX(cell->write_time, cell->read_time) >= walk->first_time)
        return false;
    *twin = *cell = (ShadowCell){.write_time = walk->clock, .write_mark = site};
    return true;
}

static inline __attribute__((always_inline)) bool
touch_quietly(TraceWalk *walk, uint64_t address, SiteId site, unsigned size, bool writes)
{
    ShadowPage *page = shadow_page(walk->shadow, address);
    ShadowCell *cell = &page->cells[address % PAGE_BYTES / CELL_BYTES];
    if ((size == 1) != (bool)(cell->write_mark & IS_SPLIT) || address % size != 0)
        return false;
    cell = size == 1 ? &page->bytes[address % PAGE_BYTES] : cell;
    ShadowCell *twin = size == 8 ? cell + 1 : cell;
    if (writes && address - walk->stack_bottom < walk->unshared_stack_bytes) {
        *twin = *cell = (ShadowCell){.write_time = walk->clock, .write_mark = site};
        return true;
    }
    return are_alike(cell, twin) &&
           (writes ? write_quietly(walk, cell, twin, site) : read_quietly(walk, cell, twin, site));
}

/* A read-modify-write instruction cannot leak the old value. Once the taint analysis has seen many
 * of its updates, its further conflicts with itself are only counted. */
static inline __attribute__((always_inline)) bool
update_in_place(TraceWalk *walk, const AccessCheck *check, uint64_t address, SiteId site)
{
    enum { FOLLOWED_UPDATES = 4096, KINDS = TOUCH_READS | TOUCH_WRITES };
    if ((check->kind != READS_4 && check->kind != READS_8) || walk->level_count != 1 ||
        (walk->note->block->accesses[check->access].flags & (KINDS | TOUCH_IS_ATOMIC)) != KINDS ||
        2 * site >= walk->recent->len || address % check->size ||
        walk->note->owner >= OWNER_RUNTIME)
        return false;
    const RecentConflict *recent = &g_array_index(walk->recent, RecentConflict, 2 * (size_t)site);
    Conflict *flow = recent->conflict;
    ShadowCell *cell = shadow_cell(walk->shadow, address), *twin = cell + (check->size == 8);
    const uint32_t mark = site | 1U << SITE_BITS;
    if (recent->result != walk->levels->result || recent->source != site ||
        flow->kind != DEPENDENCE_FLOW || flow->count < FOLLOWED_UPDATES || flow->is_used ||
        cell->write_mark != mark || cell->read_time != NEVER || !are_alike(cell, twin) ||
        carrier_of(walk, cell->write_time) != 0)
        return false;
    conflict_count(walk->levels, flow, address, cell->write_time);
    twin->write_time = cell->write_time = walk->clock;
    return true;
}

static inline __attribute__((always_inline)) int check_block(TraceWalk *walk,
                                                             const uint64_t *record, Screen *screen)
{
    const BlockNote *note = walk->note;
    SiteId first_site = walk_site(walk, 0),
           site_mask = first_site == note->first_site ? UINT16_MAX : 0;
    for (const AccessCheck *check = note->checks, *end = check + note->check_count; check < end;
         check++) {
        uint64_t address = record[check->word] + check->offset;
        SiteId site = first_site + (check->access & site_mask);
        Plane plane = check->writes ? PLANE_WRITE : PLANE_READ;
        if (screen && check->size <= PROBE_BYTES && check->kind != IS_IRREGULAR &&
            screen_holds(screen, address, (UINT64_C(1) << check->size) - 1, plane))
            continue;
        walk->has_met_flow = false;
        bool is_done = false;
        switch (check->kind) {
        case READS_1:
            is_done = touch_quietly(walk, address, site, 1, false);
            break;
        case READS_4:
            is_done = touch_quietly(walk, address, site, 4, false);
            break;
        case READS_8:
            is_done = touch_quietly(walk, address, site, 8, false);
            break;
        case WRITES_1:
            is_done = touch_quietly(walk, address, site, 1, true);
            break;
        case WRITES_4:
            is_done = touch_quietly(walk, address, site, 4, true);
            break;
        case WRITES_8:
            is_done = touch_quietly(walk, address, site, 8, true);
            break;
        case READS_ANY:
            if (walk->activation->scans && check->size > WIDEST_EXACT_SCAN)
                continue;
            break;
        default:
            break;
        }
        if (!is_done && update_in_place(walk, check, address, site)) {
            check++; /* its write */
            continue;
        }
        ByteRange range = {address, check->size};
        if (!is_done &&
            (check->kind == IS_IRREGULAR || !touch_slowly(walk, range, site, check->writes)))
            return note->block->accesses[check->access].instruction;
        if (screen && !walk->has_met_flow)
            screen_admit(screen, range, plane);
    }
    return -1;
}

int conflicts_check_block(TraceWalk *walk, const uint64_t *record)
{
    return walk->is_screened && walk->instructions >= walk->screened_from
               ? check_block(walk, record, &walk->shadow->screen)
               : check_block(walk, record, NULL);
}

void conflicts_doubt_release(TraceWalk *walk, ByteRange block)
{
    for (uint64_t at = block.address;
         at < block.address + block.size && !shadow_is_full(walk->shadow); at += CELL_BYTES) {
        const ShadowPage *page = shadow_page(walk->shadow, at);
        const ShadowCell *cell = &page->cells[at % PAGE_BYTES / CELL_BYTES];
        cell = cell->write_mark & IS_SPLIT ? &page->bytes[at % PAGE_BYTES] : cell;
        FOR_EACH_BIT (index, earlier_reads(walk, cell) >> SITE_BITS)
            walk->levels[index].result->frees_shared = true;
    }
}

void conflicts_order(TraceWalk *walk, int number, const char *routine, bool is_new)
{
    uint64_t address = OUTSIDE_MEMORY + (uint64_t)number * CELL_BYTES;
    ShadowCell *cell = shadow_cell(walk->shadow, address);
    CellAccess access = {.site = walk->activation->routine
                                     ? walk->activation->program_site
                                     : walk_site(walk, walk->note->block->access_count)};
    if (is_new)
        races_renew(walk->races, (ByteRange){address, CELL_BYTES}, false);
    races_order(walk->races, address, routine, trace_code_address(walk->code, access.site));
    int index = is_new ? NO_LEVEL : carrier_of(walk, cell->write_time);
    Conflict *conflict = NULL;
    if (index != NO_LEVEL && !walk->is_function[index])
        conflict = conflict_find(walk, &walk->levels[index], DEPENDENCE_STATE,
                                 cell->write_mark & SITE_MASK, access.site);
    else if (index != NO_LEVEL && calls_hold(&walk->levels[index].calls, cell->write_time))
        conflict =
            note_for_calls(walk, index, DEPENDENCE_STATE, cell->write_mark, &access, 0, false);
    if (conflict) {
        conflict_count(&walk->levels[index], conflict, address, cell->write_time);
        conflict->routine = conflict->routine ? conflict->routine : routine;
    }
    *cell = (ShadowCell){.write_time = walk->clock, .write_mark = access.site};
    timer_order(walk, address);
}
