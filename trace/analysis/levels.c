/* Keeps the stack of levels: the entries of watched loops and functions that are under way. */
#include "trace/analysis/taint.h"

#include "binary/cfi/cfi.h"
#include "trace/analysis/walk.h"

/* Once a loop has had this much of a window, its later entries are not analysed, which speeds up
 * the others. */
enum { AMPLE_INSTRUCTIONS = 2000000, AMPLE_ENTRIES = 8, MAX_STARTS = 1 << 20 };
/* A shorter iteration repeats too little to pay for filling the screen. */
enum { UNSCREENED_INSTRUCTIONS = 1000 };

static void set_bounds(TraceWalk *walk)
{
    int count = walk->level_count;
    walk->is_screened = false;
    walk->screened_from = MAX(walk->screened_from, walk->instructions + UNSCREENED_INSTRUCTIONS);
    walk->quiet_time = count ? walk->iteration_time[count - 1] : NEVER;
    walk->first_time = count ? walk->entry_time[0] : UINT32_MAX;
    uint64_t frame = count ? walk->levels[count - 1].frame.stack_pointer - ABI_RED_ZONE_BYTES : 0;
    walk->unshared_stack_bytes = frame - MIN(frame, walk->stack_bottom);
    if (walk->ended.result) {
        walk->quiet_time = MAX(walk->quiet_time, walk->ended.end);
        walk->first_time = MIN(walk->first_time, walk->ended.entry);
    }
}

void levels_next_iteration(TraceWalk *walk, int index)
{
    Level *level = &walk->levels[index];
    level->serial = ++walk->serial;
    level->iteration_instructions = walk->instructions;
    walk->iteration_time[index] = ++walk->clock;
    if (level->starts->len < MAX_STARTS) {
        g_array_append_val(level->starts, walk->clock);
    } else {
        /* The latest two are needed at the loop's end. */
        Time *latest = &g_array_index(level->starts, Time, MAX_STARTS - 2);
        latest[0] = latest[1];
        latest[1] = walk->clock;
    }
    set_bounds(walk);
}

static void finish_iteration(TraceWalk *walk, Level *level)
{
    WatchResult *result = level->result;
    uint64_t instructions = walk->instructions - level->iteration_instructions;
    result->compared += level->iterations > 0 || level->is_resumed;
    result->shortest = result->iterations ? MIN(result->shortest, instructions) : instructions;
    result->longest = MAX(result->longest, instructions);
    result->instructions += instructions;
    result->iterations++;
    level->iterations++;
}

static bool overwrites(const WatchResult *result)
{
    for (guint i = 0; i < result->conflicts->len; i++)
        if (((const Conflict *)result->conflicts->pdata[i])->kind == DEPENDENCE_OUTPUT)
            return true;
    return false;
}

static void end_loop(TraceWalk *walk, int index)
{
    Level *level = &walk->levels[index];
    WatchResult *result = level->result;
    const TraceBlock *branch = walk_activation_at(walk, level->depth)->previous;
    uint64_t last = walk->instructions - level->iteration_instructions;
    /* A last pass that only runs the exit test is no iteration of the source. */
    bool only_tests = result->iterations && last < result->shortest && branch &&
                      branch->address == result->watch->header;
    if (!only_tests)
        finish_iteration(walk, level);
    result->entries += level->is_from_start;
    result->entry_trips += level->is_from_start ? level->iterations : 0;
    if (branch && !addresses_have(result->exit_branches, branch->last))
        g_array_append_val(result->exit_branches, branch->last);
    guint starts = level->starts->len;
    if (starts < 2 || !overwrites(result))
        return;
    walk->ended.result = result;
    walk->ended.entry = walk->entry_time[index];
    walk->ended.last_iteration = g_array_index(level->starts, Time, starts - 1 - only_tests);
    walk->ended.end = walk->clock + 1;
    walk->ended.instructions = walk->instructions;
}

static void measure_stack(TraceWalk *walk)
{
    for (const Level *level = walk->levels; level < walk->levels + walk->level_count; level++) {
        uint64_t frame = level->frame.stack_pointer;
        /* A coroutine's stack lies elsewhere. */
        if (walk->deepest_call < frame && walk->deepest_call >= walk->options.stack_bottom)
            level->result->stack_bytes =
                MAX(level->result->stack_bytes, frame - walk->deepest_call);
    }
    walk->deepest_call = UINT64_MAX;
}

void levels_end(TraceWalk *walk, int kept_count, bool is_seen)
{
    measure_stack(walk);
    for (int index = walk->level_count - 1; index >= kept_count; index--) {
        if (walk->timer.level == index)
            timer_stop(walk, is_seen);
        if (is_seen && walk->levels[index].result->watch->is_function)
            calls_finish(walk, index);
        else if (is_seen)
            end_loop(walk, index);
        follow_end_level(walk, index);
        walk->level_count = index;
        walk->idle_since = walk->instructions;
    }
    walk->clock++;
    set_bounds(walk);
}

void levels_abandon(TraceWalk *walk, int kept_count)
{
    for (int index = kept_count; index < walk->level_count; index++)
        walk->levels[index].result->was_abandoned = true;
    levels_end(walk, kept_count, false);
}

/* Resets a large shadow between two outermost entries. That loses only the check for reads of what
 * the last entry left behind. */
static void forget_past(TraceWalk *walk)
{
    const size_t ample_bytes = walk->ended.result ? walk->shadow->capacity / 2 : 64 << 20;
    if (walk->clock < UINT32_MAX / 4 && walk->shadow->size < ample_bytes)
        return;
    shadow_reset(walk->shadow, NULL, NULL);
    walk->ended.result = NULL;
    walk->clock = WINDOW_START;
}

static WatchResult *result_of(TraceWalk *walk, const Watch *watch)
{
    WatchResult *result = g_hash_table_lookup(walk->results, watch);
    if (result)
        return result;
    result = watch_result_new(watch);
    result->number = g_hash_table_size(walk->results);
    g_hash_table_insert(walk->results, (void *)watch, result);
    return result;
}

/* Within a function that is watched, a loop that makes its calls would cut them into pieces. */
static bool is_in_watched_function(const TraceWalk *walk)
{
    int first = walk->activation->level_count;
    return first < walk->level_count && walk->levels[first].result->watch->is_function;
}

static void enter(TraceWalk *walk, Watch *watch, const uint64_t *record, bool is_from_start)
{
    for (int i = 0; watch->is_function && i < walk->level_count; i++)
        walk->levels[i].calls.has_recursed |= walk->levels[i].result->watch == watch;
    if (!watch->is_wanted || walk->level_count == MAX_LEVELS || is_in_watched_function(walk)) {
        watch->was_skipped |= watch->is_wanted;
        return;
    }
    WatchResult *result = result_of(walk, watch);
    if (!walk->options.is_exhaustive && result->instructions > AMPLE_INSTRUCTIONS &&
        result->entries >= AMPLE_ENTRIES)
        return;
    if (walk->options.is_exhaustive && walk->level_count == 0)
        forget_past(walk);
    measure_stack(walk);
    const TraceBlock *block = walk->note->block;
    int index = walk->level_count++;
    Level *level = &walk->levels[index];
    level->result = result;
    level->depth = walk->depth;
    walk->is_function[index] = watch->is_function;
    level->frame = (FrameBase){shown_register(block, record, CFI_STACK_POINTER),
                               shown_register(block, record, CFI_FRAME_POINTER)};
    level->is_from_start = is_from_start;
    level->is_resumed = watch == walk->options.resumed && walk->instructions == 0;
    level->frees_inputs = false;
    level->iterations = level->written = level->irregular = 0;
    level->entry_instructions = walk->instructions;
    level->starts->len = 0;
    if (watch->is_function)
        level->calls = (CallState){.group = g_array_set_size(level->calls.group, 0)};
    walk->stack_bottom = MIN(walk->stack_bottom, level->frame.stack_pointer - ABI_RED_ZONE_BYTES);
    walk->entry_time[index] = level->is_resumed ? BEFORE_WINDOW : walk->clock + 1;
    levels_next_iteration(walk, index);
    if (watch->is_function)
        return;
    follow_next_iteration(walk, index, record);
    timer_next_iteration(walk, index);
}

static void enter_host(TraceWalk *walk, const Watch *watch, const uint64_t *record)
{
    if (!watch->is_wanted)
        return;
    if (!walk->races)
        walk->races = races_new(walk->options.thread_locals, walk->options.own_thread_locals);
    result_of(walk, watch);
    RaceScene scene = walk_race_scene(walk);
    races_enter(walk->races, watch, &scene, walk->note->block, record);
}

static int find_level(const TraceWalk *walk, const Watch *watch)
{
    for (int i = walk->level_count - 1; i >= walk->activation->level_count; i--)
        if (walk->levels[i].result->watch == watch)
            return i;
    return NO_LEVEL;
}

static void reach_header(TraceWalk *walk, Watch *watch, const uint64_t *record)
{
    const TraceBlock *previous = walk->activation->previous;
    uint64_t from = previous ? previous->last : 0;
    int index = find_level(walk, watch);
    if (watch->is_function) {
        if (watch->host)
            enter_host(walk, watch, record);
        else if (index == NO_LEVEL)
            enter(walk, watch, record, true);
        return;
    }
    if (addresses_have(watch->inner_latches, from) &&
        !addresses_have(watch->part_ends, walk->note->block->address))
        return;
    bool is_entry = addresses_have(watch->entries, from) ||
                    (!previous && (walk->depth > 0 || walk->options.is_exhaustive));
    watch->passes += is_entry;
    if (index != NO_LEVEL && index + !is_entry < walk->level_count)
        levels_end(walk, index + !is_entry, true);
    if (index == NO_LEVEL || is_entry) {
        enter(walk, watch, record, is_entry);
        return;
    }
    finish_iteration(walk, &walk->levels[index]);
    levels_next_iteration(walk, index);
    if (watch->followed || walk->follower.live_tags)
        follow_next_iteration(walk, index, record);
    if (walk->timer.level == index || watch->timing_budget)
        timer_next_iteration(walk, index);
}

static void pass_exits(TraceWalk *walk, const Marks *marks, uint64_t address)
{
    for (guint i = 0; i < marks->exits->len; i++) {
        Watch *watch = marks->exits->pdata[i];
        int index = find_level(walk, watch);
        watch->passes++;
        watch->passed_exit = address;
        if (index != NO_LEVEL)
            levels_end(walk, index, true);
    }
}

void trace_walk_arrive(TraceWalk *walk, uint64_t address)
{
    const Marks *marks = g_hash_table_lookup(walk->code->marks, GSIZE_TO_POINTER(address));
    if (marks && !walk->is_muted)
        pass_exits(walk, marks, address);
}

void levels_at_marks(TraceWalk *walk, const uint64_t *record)
{
    const Marks *marks = walk->note->marks;
    for (guint i = 0; walk->is_muted && i < marks->headers->len; i++)
        ((Watch *)marks->headers->pdata[i])->was_skipped = true;
    if (walk->is_muted)
        return;
    pass_exits(walk, marks, walk->note->block->address);
    if (!(walk->note->block->shown & 1 << CFI_STACK_POINTER))
        return;
    Activation *activation = walk->activation;
    for (int i = activation->level_count; i < walk->level_count; i++)
        walk->levels[i].written |= activation->written;
    activation->written_before |= activation->written;
    activation->written = 0;
    for (guint i = 0; i < marks->headers->len; i++)
        reach_header(walk, marks->headers->pdata[i], record);
}
