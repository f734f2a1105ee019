/* Which calls of a function are independent of the next. A call can be spawned if nothing up to the
 * end of the next needs what it wrote or returned, or overwrites what it uses. Only calls that
 * recur or are long count; the others are part of the code between. */
#include "trace/analysis/taint.h"

enum { LONG_CALL_INSTRUCTIONS = 5000, MAX_PAIRS = 256 };

bool calls_hold(const CallState *calls, Time time)
{
    const FinishedCall *group = &g_array_index(calls->group, FinishedCall, 0);
    guint low = 0, high = calls->group->len;
    while (low < high) {
        guint middle = (low + high) / 2;
        if (time < group[middle].start)
            high = middle;
        else if (time >= group[middle].end)
            low = middle + 1;
        else
            return true;
    }
    return false;
}

void calls_begin(TraceWalk *walk, int index)
{
    CallState *calls = &walk->levels[index].calls;
    levels_next_iteration(walk, index);
    calls->call_time = walk->clock;
    calls->call_instructions = walk->instructions;
    calls->saved_in_call = 0;
    calls->has_recursed = false;
    calls->flow.folds = 0;
}

Conflict *calls_note_conflict(TraceWalk *walk, int index, const Conflict *conflict)
{
    Level *level = &walk->levels[index];
    CallState *calls = &level->calls;
    if (conflict->kind == DEPENDENCE_FLOW || conflict->kind == DEPENDENCE_STATE) {
        if (calls->flow.is_used)
            return NULL;
        uint8_t folds = calls->flow.folds;
        calls->flow = *conflict;
        calls->flow.folds = folds;
        return &calls->flow;
    }
    bool is_in_frame = conflict->address >= level->frame.stack_pointer &&
                       conflict->address < walk_activation_at(walk, level->depth)->return_slot;
    bool is_scratch = conflict->kind == DEPENDENCE_OUTPUT && (conflict->was_read || is_in_frame);
    Conflict *kept = is_scratch || walk->depth == level->depth ? &calls->reuse : &calls->overwrite;
    if (kept->count == 0 || (kept == &calls->overwrite && conflict->kind == DEPENDENCE_ANTI))
        *kept = *conflict;
    return NULL;
}

static CallPair *pair_of(WatchResult *result, uint64_t first, uint64_t second)
{
    for (guint i = 0; i < result->pairs->len; i++) {
        CallPair *pair = &g_array_index(result->pairs, CallPair, i);
        if (pair->first == first && pair->second == second)
            return pair;
    }
    if (result->pairs->len == MAX_PAIRS)
        return NULL;
    g_array_append_vals(result->pairs, &(CallPair){.first = first, .second = second}, 1);
    return &g_array_index(result->pairs, CallPair, result->pairs->len - 1);
}

/* Returns whether the call that has ended could have run beside those before it. */
static bool classify_pair(Level *level, uint64_t site)
{
    CallState *calls = &level->calls;
    const Conflict *blocker = calls->flow.is_used || calls->flow.folds ? &calls->flow
                              : calls->overwrite.count                 ? &calls->overwrite
                                                                       : NULL;
    CallPair *pair = pair_of(
        level->result, g_array_index(calls->group, FinishedCall, calls->group->len - 1).site, site);
    if (!pair)
        return false;
    bool only_overwrites = blocker && blocker->kind == DEPENDENCE_OUTPUT;
    if (blocker && pair->dependent == (only_overwrites ? 0 : pair->overwriting))
        pair->conflict = *blocker;
    pair->dependent += blocker != NULL;
    pair->overwriting += only_overwrites;
    pair->independent += !blocker;
    if (pair->reuse.count == 0)
        pair->reuse = calls->reuse;
    return !blocker || (only_overwrites && calls->reuse.count);
}

void calls_end(TraceWalk *walk, int index, SiteId site, uint64_t written)
{
    Level *level = &walk->levels[index];
    CallState *calls = &level->calls;
    uint64_t work = walk->instructions - calls->call_instructions;
    levels_next_iteration(walk, index);
    if (!calls->has_recursed && work < LONG_CALL_INSTRUCTIONS) {
        calls->reuse = calls->reuse.count ? calls->reuse : calls->overwrite;
        calls->overwrite.count = 0;
        calls->flow.folds = 0;
        return;
    }
    uint64_t address = trace_code_address(walk->code, site), span = work - calls->saved_in_call;
    bool is_independent = calls->group->len > 0 && classify_pair(level, address);
    calls->saved += calls->saved_in_call + (is_independent ? MIN(span, calls->group_span) : 0);
    calls->group_span = is_independent ? MAX(span, calls->group_span) : span;
    if (!is_independent)
        g_array_set_size(calls->group, 0);
    g_array_append_vals(calls->group, &(FinishedCall){calls->call_time, walk->clock, address}, 1);

    follow_end_level(walk, index);
    calls->overwrite.count = calls->reuse.count = 0;
    calls->flow = (Conflict){.kind = DEPENDENCE_FLOW,
                             .source = address,
                             .sink = address,
                             .anchor = address,
                             .location = 0,
                             .count = 1};
    follow_result(walk, index, &calls->flow, written);
}

void calls_finish(TraceWalk *walk, int index)
{
    const Level *level = &walk->levels[index];
    WatchResult *result = level->result;
    uint64_t work = walk->instructions - level->entry_instructions;
    result->iterations++;
    if (work > result->work) {
        result->work = work;
        result->span = work - level->calls.saved;
    }
    for (int outer = index - 1; outer >= 0; outer--) {
        if (walk->levels[outer].result == result) {
            walk->levels[outer].calls.saved_in_call += level->calls.saved;
            break;
        }
    }
}
