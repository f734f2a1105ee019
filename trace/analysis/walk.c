/* The driver of the analysis, which goes through a trace block by block. Most blocks only have
 * their addresses checked against the shadow memory (conflicts.c). One that touches a carried value
 * goes through its micro-operations as well (follow.c).
 *
 * Needs the translator's description of each block. It sees one thread, and only the iterations in
 * the window. */
#include "trace/analysis/walk.h"
#include "trace/analysis/taint.h"

/* How long reads of what a loop left behind are looked for. */
enum { AFTERMATH_INSTRUCTIONS = 300000 };
/* A miss of the screen costs what it saves on so many instructions. */
enum { MISS_INSTRUCTIONS = 20, MOST_CREDIT = 200000, MOST_DEBT = 10000, REST_INSTRUCTIONS = 50000 };
enum { MOST_TICKS_IN_CHUNK = 1 << 24 };

TraceWalk *trace_walk_new(TraceCode *code, Shadow *shadow, const WalkOptions *options)
{
    TraceWalk *walk = g_new0(TraceWalk, 1);
    walk->shadow = shadow;
    walk->clock = WINDOW_START;
    walk->code = code;
    walk->options = *options;
    walk->stack_bottom = options->stack_bottom ? options->stack_bottom : UINT64_MAX;
    walk->results = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)watch_result_free);
    walk->conflicts = g_hash_table_new(NULL, NULL);
    walk->recent = g_array_new(false, true, sizeof(RecentConflict));
    for (int i = 0; i < MAX_LEVELS; i++) {
        walk->levels[i].starts = g_array_new(false, false, sizeof(Time));
        walk->levels[i].calls.group = g_array_sized_new(false, false, sizeof(FinishedCall), 1);
    }
    shadow_reset(shadow, options->changed, options->context);
    follower_init(&walk->follower);
    timer_init(&walk->timer, options->latencies);
    activations_start(walk);
    levels_end(walk, 0, false);
    return walk;
}

void trace_walk_free(TraceWalk *walk)
{
    if (!walk)
        return;
    for (int i = 0; i < MAX_LEVELS; i++) {
        g_array_unref(walk->levels[i].starts);
        g_array_unref(walk->levels[i].calls.group);
    }
    races_free(walk->races);
    follower_clear(&walk->follower);
    g_array_unref(walk->activations);
    g_array_unref(walk->recent);
    g_clear_pointer(&walk->steering, g_hash_table_unref);
    g_hash_table_unref(walk->results);
    g_hash_table_unref(walk->conflicts);
    g_free(walk);
}

static void touch(TraceWalk *walk, const uint64_t *record, int index, TouchFlag how, Taint *taint)
{
    const TraceAccess *access = &walk->note->block->accesses[index];
    ByteRange ranges[MAX_ACCESS_RANGES];
    int count = access_ranges(access, record, ranges);
    bool is_checked = access_can_conflict(access, walk->note->owner);
    SiteId site = walk_site(walk, index);
    for (int i = 0; i < count; i++) {
        if (how == TOUCH_WRITES) {
            uint32_t mark =
                follow_store(walk, ranges[i], access->flags & TOUCH_IS_SLOT, site, *taint);
            if (is_checked || mark)
                conflicts_write(walk, ranges[i], site, mark);
        } else if (!is_checked) {
            follow_load_spill(walk, ranges[i], taint);
        } else if (!walk->activation->scans || access->size <= WIDEST_EXACT_SCAN) {
            conflicts_read(walk, ranges[i], site, taint);
        }
    }
}

static void interpret(TraceWalk *walk, const uint64_t *record, int first_instruction)
{
    const TraceBlock *block = walk->note->block;
    const TraceAccess *accesses = block->accesses;
    const LiftedInstruction *lifted = trace_code_lift(walk->code, walk->note);
    int begin = 0;
    while (begin < block->access_count && accesses[begin].instruction < first_instruction)
        begin++;
    for (int i = first_instruction, end = begin; i < block->instruction_count; i++, begin = end) {
        Taint taint = {0};
        for (; end < block->access_count && accesses[end].instruction == i; end++)
            if (accesses[end].flags & TOUCH_READS)
                touch(walk, record, end, TOUCH_READS, &taint);
        if (taint.tags || walk->follower.watched & lifted[i].locations)
            taint = follow_instruction(walk, &lifted[i].instruction, taint);
        for (int j = begin; j < end; j++)
            if (accesses[j].flags & TOUCH_WRITES)
                touch(walk, record, j, TOUCH_WRITES, &taint);
    }
}

static inline void walk_block(TraceWalk *walk, const uint64_t *record)
{
    const BlockNote *note = walk->note;
    if (!note->is_plain && note->marks)
        levels_at_marks(walk, record);
    if (!note->is_plain && note->routine && note->exit != LEAVES_BY_CALL)
        activation_enter_routine(walk, record);
    walk->instructions += note->instruction_count;
    if (walk->steering && note->steering)
        steering_add_block(walk, record);
    if (walk->races) {
        RaceScene scene = walk_race_scene(walk);
        races_block(walk->races, &scene, note, record);
    }

    if (!walk->is_muted && walk->first_time <= walk->clock) {
        bool is_slow = note->touches & walk->follower.watched;
        int first = is_slow ? 0 : note->check_count ? conflicts_check_block(walk, record) : -1;
        if (first >= 0 && note->owner != OWNER_LOADER)
            interpret(walk, record, first);
        if (walk->timer.level != NO_LEVEL)
            timer_block(walk, record);
    }
    walk->activation->previous = note->block;
    walk->activation->written |= note->writes;
    if (note->exit != LEAVES_PLAINLY)
        activation_leave_block(walk, record);
}

static inline bool passes(const Screen *screen, const BlockNote *note, const uint64_t *record)
{
    for (size_t i = 0; i < note->probe_count; i++) {
        const Probe *probe = &note->probes[i];
        if (!screen_holds(screen, record[probe->word] + probe->offset, probe->bytes, probe->plane))
            return false;
    }
    return true;
}

/* Skips the blocks whose accesses all hit the screen, and those of muted code. Returns the first
 * record that needs the full analysis. */
static inline __attribute__((always_inline)) const uint64_t *
skim(TraceWalk *walk, const uint64_t *record, const uint64_t *end, bool is_for_races)
{
    BlockNote *by_id = &g_array_index(walk->code->notes, BlockNote, 0);
    const Screen *screen = &walk->shadow->screen;
    while (record < end) {
        BlockNote *note = &by_id[(uint32_t)record[0]];
        if (!note->is_plain || (walk->steering && note->steering))
            break;
        if (is_for_races ? !races_skip(walk->races, note, record, walk->depth, walk->is_muted)
                         : !walk->is_muted && (note->touches & walk->follower.watched ||
                                               !passes(screen, note, record)))
            break;
        walk->instructions += note->instruction_count;
        walk->activation->previous = note->block;
        walk->activation->written |= note->writes;
        record += note->word_count;
        if (note->exit != LEAVES_PLAINLY) {
            walk->note = note;
            activation_leave_block(walk, record - note->word_count);
            if (!walk->is_screened)
                break;
        }
    }
    return record;
}

static __attribute__((noinline)) const uint64_t *skim_loops(TraceWalk *walk, const uint64_t *record,
                                                            const uint64_t *end)
{
    return skim(walk, record, end, false);
}

static __attribute__((noinline)) const uint64_t *skim_tasks(TraceWalk *walk, const uint64_t *record,
                                                            const uint64_t *end)
{
    return skim(walk, record, end, true);
}

/* Code that streams through new memory is faster without the screen, so many misses switch it off
 * for a while. */
static const uint64_t *use_screen(TraceWalk *walk, const uint64_t *record, const uint64_t *end)
{
    if (!walk->is_screened)
        screen_clear(&walk->shadow->screen);
    walk->is_screened = true;
    uint64_t before = walk->instructions;
    if (walk->level_count && walk->timer.level == NO_LEVEL && !races_outermost(walk->races))
        record = skim_loops(walk, record, end);
    else if (!walk->level_count && walk->races && walk->first_time > walk->clock)
        record = skim_tasks(walk, record, end);
    walk->screen_credit += (int64_t)(walk->instructions - before) - MISS_INSTRUCTIONS;
    walk->screen_credit = MIN(walk->screen_credit, MOST_CREDIT);
    if (walk->screen_credit < -MOST_DEBT) {
        walk->screen_credit = 0;
        walk->screened_from = walk->instructions + REST_INSTRUCTIONS;
    }
    return record;
}

bool trace_walk_chunk(TraceWalk *walk, const TraceChunk *chunk)
{
    GArray *notes = walk->code->notes;
    if (notes->len < chunk->block_count)
        g_array_set_size(notes, chunk->block_count);
    timer_check_budget(walk);
    if (walk->ended.result &&
        walk->instructions > walk->ended.instructions + AFTERMATH_INSTRUCTIONS)
        walk->ended.result = NULL;
    BlockNote *by_id = &g_array_index(notes, BlockNote, 0);
    const uint64_t *end = chunk->words + chunk->word_count;
    for (const uint64_t *record = chunk->words; record < end;) {
        if (walk->instructions >= walk->screened_from &&
            (record = use_screen(walk, record, end)) == end)
            break;
        BlockNote *note = walk->note = &by_id[(uint32_t)record[0]];
        if (!note->block && !trace_code_describe(walk->code, chunk->blocks[record[0]], note))
            return false;
        walk_block(walk, record);
        record += note->word_count;
        if (shadow_is_full(walk->shadow))
            return false;
    }
    return walk->clock < UINT32_MAX - MOST_TICKS_IN_CHUNK &&
           !races_are_full(walk->races, walk->shadow->capacity);
}

void trace_walk_abandon(TraceWalk *walk)
{
    levels_abandon(walk, 0);
    if (walk->races)
        races_leave(walk->races, 0, walk->instructions, true);
}

const Watch *trace_walk_outermost(const TraceWalk *walk)
{
    for (int i = 0; i < walk->level_count; i++)
        if (walk->levels[i].result->watch->is_wanted)
            return walk->levels[i].result->watch;
    return races_outermost(walk->races);
}

bool trace_walk_has_leftovers(const TraceWalk *walk)
{
    return walk->ended.result != NULL;
}

void trace_walk_system_call(TraceWalk *walk, const SystemCall *call)
{
    if (call->remapped.size) {
        shadow_renew(walk->shadow, call->remapped, walk->clock);
        races_renew(walk->races, call->remapped, false);
    }
    if (!walk->note || (walk->is_muted && !call->opens))
        return;
    SiteId site = walk_site(walk, walk->note->block->access_count);
    activation_touch(walk, call->read, false, site);
    for (size_t i = 0; i < call->also_read_count; i++)
        activation_touch(walk, call->also_read[i], false, site);
    activation_touch(walk, call->written, true, site);
    if (call->descriptor >= 0)
        conflicts_order(walk, call->descriptor + 1, call->name, call->opens);
}

uint64_t trace_walk_instructions(const TraceWalk *walk)
{
    return walk->instructions;
}

uint64_t trace_walk_idle_instructions(const TraceWalk *walk)
{
    return walk->level_count ? 0 : walk->instructions - walk->idle_since;
}

const WatchResult *trace_walk_result(const TraceWalk *walk, const Watch *watch)
{
    return g_hash_table_lookup(walk->results, watch);
}

static int outermost_level(const TraceWalk *walk, const Watch *watch)
{
    for (int i = 0; i < walk->level_count; i++)
        if (walk->levels[i].result->watch == watch)
            return i;
    return NO_LEVEL;
}

bool trace_walk_open_entry(const TraceWalk *walk, const Watch *watch, OpenEntry *entry)
{
    int index = outermost_level(walk, watch);
    if (index == NO_LEVEL)
        return races_hold(walk->races, watch);
    const Level *level = &walk->levels[index];
    *entry = (OpenEntry){level->frame, level->is_from_start, level->iterations,
                         walk->timer.level == index};
    return true;
}

GArray *trace_walk_inputs(const TraceWalk *walk, const Watch *watch)
{
    GArray *inputs = g_array_new(false, false, sizeof(PageReads));
    int index = outermost_level(walk, watch);
    /* A loop that frees its inputs reports none: their next owner would seem to overwrite them, and
     * the blocks' sizes are not known. */
    if (index == NO_LEVEL || walk->levels[index].frees_inputs)
        return inputs;
    Time entry = walk->entry_time[index], iteration = walk->iteration_time[index];
    uint64_t frame = walk->levels[index].frame.stack_pointer;
    GHashTableIter pages;
    g_hash_table_iter_init(&pages, walk->shadow->pages);
    for (void *number, *data; g_hash_table_iter_next(&pages, &number, &data);) {
        const ShadowPage *page = data;
        PageReads reads = {.page_number = GPOINTER_TO_SIZE(number)};
        for (unsigned byte = 0, size; byte < PAGE_BYTES; byte += size) {
            const ShadowCell *cell = &page->cells[byte / CELL_BYTES];
            size = cell->write_mark & IS_SPLIT ? 1 : CELL_BYTES;
            cell = size == 1 ? &page->bytes[byte] : cell;
            if (cell->read_time < entry || cell->read_time >= iteration ||
                cell->write_time >= entry)
                continue;
            uint64_t address = reads.page_number << PAGE_BITS | byte;
            if ((address >= walk->stack_bottom && address < frame) ||
                byte_range_holds(walk->options.thread_locals, address))
                continue;
            page_set_bits(&reads.bytes, byte, (1 << size) - 1);
            reads.reader = trace_code_address(walk->code, cell->read_mark & SITE_MASK);
        }
        if (reads.reader)
            g_array_append_val(inputs, reads);
    }
    return inputs;
}

static gboolean move_result(void *watch, void *result, void *results)
{
    (void)watch;
    g_ptr_array_add(results, result);
    return true;
}

GPtrArray *trace_walk_finish(TraceWalk *walk)
{
    GPtrArray *results = g_ptr_array_new_with_free_func((GDestroyNotify)watch_result_free);
    levels_end(walk, 0, false);
    g_hash_table_foreach_steal(walk->results, move_result, results);
    return results;
}
