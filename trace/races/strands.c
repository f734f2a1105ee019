#include "trace/races/strands.h"

/* These stacks change at every call, where a GArray's own calls would be most of the cost. */
static void *with_room(void *stack, guint count, guint *room, size_t size)
{
    if (G_LIKELY(count < *room))
        return stack;
    *room = 2 * count + 16;
    return g_realloc_n(stack, *room, size);
}

void strands_clear(Strands *strands)
{
    for (guint i = 0; i < strands->scope_count; i++) {
        TaskTally *tally = strands->scopes[i].scope.tally;
        tally->open_calls = tally->open_tasks = 0;
    }
    g_free(strands->frames);
    g_free(strands->scopes);
    g_free(strands->strands);
}

static void set_count(Strands *strands, guint count)
{
    strands->strand_count = count;
    strands->earliest = count ? strands->strands[0].start : 0;
    strands->quiet = count ? strands->strands[count - 1].end : 0;
}

static uint64_t path_of(const Strands *strands, const TaskTally *tally)
{
    return strands->instructions - tally->lag;
}

static void wait_from(Strands *strands, guint first)
{
    for (guint i = first; i < strands->strand_count; i++) {
        const Strand *strand = &strands->strands[i];
        if (strand->finish > path_of(strands, strand->tally))
            strand->tally->lag = strands->instructions - strand->finish;
    }
    set_count(strands, MIN(first, strands->strand_count));
}

static void count_overlap(Strands *strands, const Scope *task, const Scope *group)
{
    const Strand *last =
        strands->strand_count ? &strands->strands[strands->strand_count - 1] : NULL;
    if (last && last->tally == task->tally && last->end > last->start &&
        last->spawn >= group->first && last->spawn < group->first + group->count &&
        (group->is_loop || last->spawn <= task->first))
        task->tally->spawns[last->spawn].overlaps++;
}

static void open_scope(Strands *strands, const Scope *scope)
{
    TaskTally *tally = scope->tally;
    strands->scopes = with_room(strands->scopes, strands->scope_count, &strands->scope_room,
                                sizeof *strands->scopes);
    if (scope->kind == SCOPE_OF_TASK) {
        const OpenScope *group = &strands->scopes[strands->scope_count - 1];
        if (group->scope.lasts ? strands->strand_count > group[-1].first_strand
                               : strands->strand_count > group->first_strand)
            count_overlap(strands, scope, &group->scope);
        tally->open_tasks++;
    } else if (scope->kind == SCOPE_OF_GROUP) {
        strands->open_groups++;
    } else if (tally->open_calls++ == 0) {
        tally->lag = 0;
        strands->deepest = strands->scope_count ? strands->deepest : UINT64_MAX;
    }
    strands->clock += scope->kind != SCOPE_OF_CALL;
    strands->scopes[strands->scope_count++] = (OpenScope){
        *scope, strands->strand_count, strands->clock, 0, strands->instructions, tally->lag};
}

static void count_task(TaskTally *tally, uint64_t work)
{
    guint depth = --tally->open_tasks;
    if (depth >= tally->depths->len)
        g_array_set_size(tally->depths, depth + 1);
    DepthTally *level = &g_array_index(tally->depths, DepthTally, depth);
    level->count++;
    level->largest = MAX(level->largest, work);
}

static void close_task(Strands *strands, const OpenScope *task)
{
    const OpenScope *group = task - 1;
    const HostFrame *frame = strands_frame(strands);
    TaskTally *tally = task->scope.tally;
    int spawn = task->scope.first;
    count_task(tally, strands->instructions - task->instructions);
    if (tally->spawns[spawn].waits) {
        wait_from(strands, group->first_strand);
        return;
    }
    strands->strands = with_room(strands->strands, strands->strand_count, &strands->strand_room,
                                 sizeof *strands->strands);
    strands->strands[strands->strand_count] = (Strand){
        .start = task->start,
        .end = ++strands->clock,
        .group = group->start,
        .spawn = spawn,
        .first = group->scope.is_loop ? group->scope.first : spawn,
        .count = group->scope.is_loop ? group->scope.count : 1,
        .tally = tally,
        .host = frame->host,
        .frame = frame->extent,
        .bias = frame->bias,
        .finish = path_of(strands, tally),
    };
    set_count(strands, strands->strand_count + 1);
    tally->lag = task->lag + (strands->instructions - task->instructions);
}

static void close_call(Strands *strands, const OpenScope *call)
{
    TaskTally *tally = call->scope.tally;
    uint64_t work = strands->instructions - call->instructions,
             top = strands_frame(strands)->extent.top;
    if (--tally->open_calls > 0)
        return;
    tally->calls++;
    tally->work += work;
    tally->saved += MIN(tally->lag, work);
    tally->largest_call = MAX(tally->largest_call, work);
    tally->stack_bytes = MAX(tally->stack_bytes, top - MIN(top, strands->deepest));
}

static void close_scopes(Strands *strands, guint kept_count)
{
    while (strands->scope_count > kept_count) {
        const OpenScope *open = &strands->scopes[--strands->scope_count];
        if (!open->scope.lasts && open->first_strand < strands->strand_count)
            wait_from(strands, open->first_strand);
        if (open->scope.kind == SCOPE_OF_TASK)
            close_task(strands, open);
        else if (open->scope.kind == SCOPE_OF_GROUP)
            strands->open_groups--;
        else
            close_call(strands, open);
    }
}

void strands_enter(Strands *strands, const HostFrame *frame)
{
    strands->frames = with_room(strands->frames, strands->frame_count, &strands->frame_room,
                                sizeof *strands->frames);
    HostFrame *added = &strands->frames[strands->frame_count++];
    *added = *frame;
    added->first_scope = strands->scope_count;
    added->sample.work = strands->instructions;
}

/* Each class keeps an even sample of its calls, by Vitter's algorithm R. */
static void keep_sample(TaskHost *host, const CallSample *sample)
{
    SizeClass *class = &host->sizes[g_bit_storage(sample->work) - 1];
    uint64_t place = class->count++;
    if (place >= SAMPLES_IN_CLASS)
        place = (uint64_t)((place * UINT32_C(2654435769) & UINT32_MAX) * class->count >> 32);
    if (place < SAMPLES_IN_CLASS)
        class->samples[place] = *sample;
}

void strands_leave(Strands *strands, bool is_abandoned)
{
    HostFrame *frame = strands_frame(strands);
    for (guint i = frame->first_scope; is_abandoned && i < strands->scope_count; i++)
        strands->scopes[i].scope.tally->was_abandoned = true;
    close_scopes(strands, frame->first_scope);
    frame->sample.work = strands->instructions - frame->sample.work;
    keep_sample(frame->host, &frame->sample);
    strands->frame_count--;
}

guint strands_shared(const Strands *strands, const Route *route)
{
    guint first = strands_frame(strands)->first_scope, shared = 0;
    guint most = MIN(strands->scope_count - first, (guint)route->length);
    while (shared < most &&
           scopes_are_same(&strands->scopes[first + shared].scope, &route->scopes[shared]))
        shared++;
    /* A task that makes the same call again is the next trip of a loop that was unrolled. */
    bool repeats = route->call_place && shared == (guint)route->length &&
                   strands->scopes[first + shared - 1].call_place == route->call_place;
    return shared - repeats;
}

void strands_move(Strands *strands, const Route *route, guint kept)
{
    HostFrame *frame = strands_frame(strands);
    close_scopes(strands, frame->first_scope + kept);
    for (int i = (int)kept; i < route->length; i++)
        open_scope(strands, &route->scopes[i]);
    frame->route = route;
    if (route->call_place && !strands->scopes[strands->scope_count - 1].call_place)
        strands->scopes[strands->scope_count - 1].call_place = route->call_place;
}

Strand *strands_find(const Strands *strands, uint32_t time)
{
    guint low = 0, high = strands->strand_count;
    while (low < high) {
        guint middle = (low + high) / 2;
        if (time < strands->strands[middle].start)
            high = middle;
        else if (time >= strands->strands[middle].end)
            low = middle + 1;
        else
            return &strands->strands[middle];
    }
    return NULL;
}

uint32_t strands_task(const Strands *strands, const TaskTally *tally)
{
    for (guint i = strands->scope_count; i-- > 0;)
        if (strands->scopes[i].scope.kind == SCOPE_OF_TASK &&
            strands->scopes[i].scope.tally == tally)
            return strands->scopes[i].start;
    return 0;
}

bool strands_are_in(const Strands *strands, uint32_t task)
{
    guint low = 0, high = strands->scope_count;
    while (low < high) {
        guint middle = (low + high) / 2;
        if (strands->scopes[middle].start < task)
            low = middle + 1;
        else
            high = middle;
    }
    return !task || (low < strands->scope_count && strands->scopes[low].start == task);
}

/* The wait goes as late as it can: after the group's latest task. */
bool strands_wait_for(Strands *strands, Strand *strand)
{
    SpawnTally *spawns = strand->tally->spawns;
    Strand *last = strand, *end = strands->strands + strands->strand_count;
    while (!spawns[last->spawn].waits && last + 1 < end && last[1].group == strand->group)
        last++;
    bool is_new = !spawns[last->spawn].waits;
    for (int i = 0; i < last->count; i++)
        spawns[last->first + i].waits = true;
    for (guint i = last - strands->strands + 1;
         i-- > 0 && strands->strands[i].group == strand->group;)
        strands->strands[i].end = strands->strands[i].start;
    return is_new;
}
