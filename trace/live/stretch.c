/* A stop costs as much as tracing some thousand instructions. So a stretch ends right at the exit
 * of a long or lone entry, but goes on through short entries that follow each other closely. */
#include "trace/live/stretch.h"

#include "trace/snapshot/family.h"

#include <sys/mman.h>

enum {
    TAIL_INSTRUCTIONS = 20000,
    LONG_INSTRUCTIONS = 10000,
    FIRST_REVIEW_INSTRUCTIONS = 200000,
    SPARE_INSTRUCTIONS = 1000000,
    CLOSE_PASSES = 16,
    MOST_BYPASSES = 64,
};

typedef struct {
    Inspected *inspected;
    TraceWalk *walk;
    const Placement *open; /* the outermost that is under way, or about to be */
    bool has_lasted;       /* for a whole chunk */
    bool looks_ahead;      /* to learn whether the next entry follows closely */
    bool is_spent; /* the walk holds a loop that is no longer wanted, and so is never idle */
    GArray *stops;
    const Placement *steered; /* whose entry has its steering noted, or NULL */
    WatchResult before;       /* that entry */
} LiveStretch;

static Placement *placement_at(const LiveStretch *stretch, guint index)
{
    return stretch->inspected->placements->pdata[index];
}

static bool is_open(const LiveStretch *stretch, const Placement *placement)
{
    return placement->watch &&
           trace_walk_open_entry(stretch->walk, placement->watch, &(OpenEntry){0});
}

static const Placement *find_open(LiveStretch *stretch)
{
    const Watch *outermost = trace_walk_outermost(stretch->walk);
    for (guint i = 0; outermost && i < stretch->inspected->placements->len; i++)
        if (placement_at(stretch, i)->watch == outermost)
            return placement_at(stretch, i);
    return NULL;
}

static void update_watches(LiveStretch *stretch)
{
    for (guint i = 0; i < stretch->inspected->placements->len; i++) {
        const Placement *placement = placement_at(stretch, i);
        if (!placement->watch)
            continue;
        if (placement->watch->was_skipped && !placement->checkpoint->gap)
            placement->checkpoint->gap = g_intern_static_string(
                "it ran too deep in a recursion, or under a library's lock, to be traced");
        if (placement->checkpoint->gap &&
            trace_walk_instructions(stretch->walk) > FUTILE_INSTRUCTIONS)
            checkpoint_give_up(placement->checkpoint, placement->checkpoint->gap);
        const WatchResult *result = trace_walk_result(stretch->walk, placement->watch);
        if (placement->checkpoint->is_spare && result && result->instructions > SPARE_INSTRUCTIONS)
            checkpoint_give_up(placement->checkpoint, NOT_PLANNED);
        placement->watch->is_wanted = checkpoint_is_traced(placement->checkpoint);
        stretch->is_spent |= !placement->watch->is_wanted && is_open(stretch, placement);
    }
}

static void report(LiveStretch *stretch, bool is_interim)
{
    const Inspected *inspected = stretch->inspected;
    g_autofree TraceAnswer *answers = g_new(TraceAnswer, inspected->placements->len);
    TraceReport report = {answers,
                          0,
                          inspected->process,
                          (const LoadedImage *)inspected->images->data,
                          (int)inspected->images->len,
                          inspected->target->code->calls_made};
    for (guint i = 0; i < inspected->placements->len; i++) {
        const Placement *placement = placement_at(stretch, i);
        const WatchResult *result = trace_walk_result(stretch->walk, placement->watch);
        if (result && placement->watch->is_wanted)
            answers[report.answer_count++] = (TraceAnswer){
                placement->checkpoint->request.question.owner, result, placement->bias, 0};
    }
    if (report.answer_count)
        inspected->options->listen(inspected->options->context, &report, is_interim);
    update_watches(stretch);
}

static uint64_t tail_of(const LiveStretch *stretch)
{
    bool goes_on = stretch->looks_ahead || trace_walk_has_leftovers(stretch->walk);
    return goes_on && !stretch->is_spent ? TAIL_INSTRUCTIONS : 0;
}

static bool is_long(const LiveStretch *stretch)
{
    const WatchResult *result = trace_walk_result(stretch->walk, stretch->open->watch);
    return stretch->has_lasted || !result ||
           result->instructions >= LONG_INSTRUCTIONS * result->entries;
}

static void choose_stops(LiveStretch *stretch)
{
    g_array_set_size(stretch->stops, 0);
    if (stretch->open && (is_long(stretch) || !tail_of(stretch)))
        g_array_append_vals(stretch->stops, stretch->open->watch->exits->data,
                            stretch->open->watch->exits->len);
    for (guint i = 0; !stretch->open && i < stretch->inspected->placements->len; i++)
        if (placement_at(stretch, i)->checkpoint->kind == CHECK_AT_ENTRY &&
            placement_at(stretch, i)->watch)
            g_array_append_val(stretch->stops, placement_at(stretch, i)->watch->header);
}

static bool chunk_runs(const TraceChunk *chunk, uint64_t address)
{
    for (size_t at = 0; at < chunk->word_count; at += chunk->blocks[chunk->words[at]]->word_count)
        if (chunk->blocks[chunk->words[at]]->address == address)
            return true;
    return false;
}

/* `unread` is what the walk could not take, if anything. */
static void give_up(LiveStretch *stretch, const char *gap, const TraceChunk *unread)
{
    for (guint i = 0; i < stretch->inspected->placements->len; i++) {
        const Placement *placement = placement_at(stretch, i);
        if (is_open(stretch, placement) ||
            (placement->watch && unread && chunk_runs(unread, placement->watch->header)))
            checkpoint_give_up(placement->checkpoint, gap);
    }
    inspected_give_up_here(stretch->inspected, gap);
}

static bool ends_thread(const SystemCall *call)
{
    return g_strv_contains((const char *[]){"exit", "exit_group", "execve", NULL}, call->name);
}

/* Returns false where the thread can go on only natively. */
static bool advance(LiveStretch *stretch)
{
    Inspected *inspected = stretch->inspected;
    TraceChunk chunk;
    choose_stops(stretch);
    Stop stop = translator_run_until(inspected->target->translator, inspected->process,
                                     stretch->stops, &chunk);
    bool is_put_off = stop.kind == STOP_SYSTEM_CALL && stop.reason;
    if (is_put_off)
        snapshot_undo_system_call(inspected->process);
    if (!trace_walk_chunk(stretch->walk, &chunk)) {
        give_up(stretch, "one entry was too large to trace on this machine", &chunk);
        return false;
    }
    if (is_put_off && ends_thread(&stop.call))
        trace_walk_abandon(stretch->walk);
    if (stop.reason) {
        give_up(stretch, stop.reason, NULL);
        return false;
    }
    if (stop.kind == STOP_SYSTEM_CALL) {
        trace_walk_system_call(stretch->walk, &stop.call);
        if (g_str_equal(stop.call.name, "mmap") &&
            snapshot_call_argument(inspected->process, 2) & PROT_EXEC)
            inspected_scan(inspected);
    }
    trace_walk_arrive(stretch->walk, snapshot_program_counter(inspected->process));
    return true;
}

/* Returns whether the thread stands at a header. `open` is then NULL if it may run natively. */
static bool check_entry(LiveStretch *stretch)
{
    const Inspected *inspected = stretch->inspected;
    const InspectorOptions *options = inspected->options;
    bool is_at_header = false;
    for (guint i = 0; i < inspected->placements->len; i++) {
        const Placement *placement = placement_at(stretch, i);
        Checkpoint *checkpoint = placement->checkpoint;
        if (!checkpoint_is_traced(checkpoint) || !placement->watch ||
            placement->watch->header != snapshot_program_counter(inspected->process))
            continue;
        is_at_header = true;
        checkpoint->wants_steering = false;
        if (checkpoint->kind == CHECK_AT_ENTRY &&
            options->clears(options->context, checkpoint, inspected->process, inspected->images))
            continue;
        if (!stretch->open && checkpoint->wants_steering)
            stretch->steered = placement;
        stretch->open = stretch->open ? stretch->open : placement;
    }
    if (stretch->steered) {
        const WatchResult *result = trace_walk_result(stretch->walk, stretch->steered->watch);
        stretch->before = result ? *result : (WatchResult){0};
        trace_walk_note_steering(stretch->walk);
    }
    return is_at_header;
}

/* Memory is as the entry left it only if the thread has stopped right at its end. */
static void report_steering(LiveStretch *stretch)
{
    const Placement *placement = g_steal_pointer(&stretch->steered);
    const InspectorOptions *options = stretch->inspected->options;
    const WatchResult *result = trace_walk_result(stretch->walk, placement->watch);
    g_autoptr(GArray) memory = trace_walk_take_steering(stretch->walk);
    if (result && result->entries == stretch->before.entries + 1 && !result->was_abandoned &&
        trace_walk_idle_instructions(stretch->walk) == 0)
        options->steered(options->context, placement->checkpoint, stretch->inspected->process,
                         memory, result->instructions - stretch->before.instructions,
                         result->entry_trips - stretch->before.entry_trips);
}

static void run(LiveStretch *stretch, Checkpoint *first)
{
    uint64_t review = FIRST_REVIEW_INSTRUCTIONS;
    for (bool is_first = true;; is_first = false) {
        const Placement *before = stretch->open;
        uint64_t passes = before ? before->watch->passes : 0;
        if (!advance(stretch))
            return;
        if (trace_walk_instructions(stretch->walk) >= review) {
            report(stretch, true);
            review *= 2;
        }
        stretch->open = find_open(stretch);
        stretch->has_lasted = before && stretch->open == before && before->watch->passes == passes;
        if (stretch->steered && !stretch->open)
            report_steering(stretch);
        bool is_at_header = !stretch->open && check_entry(stretch);
        /* The breakpoint may be on a branch that seldom enters the loop. Tracing from the header is
         * then cheaper. */
        if (is_first && !is_at_header && first->kind == CHECK_AT_ENTRY &&
            ++first->bypasses > MOST_BYPASSES)
            first->kind = CHECK_BY_TRACE;
        if (!stretch->open &&
            (is_at_header || trace_walk_idle_instructions(stretch->walk) >= tail_of(stretch)))
            return;
    }
}

void stretch_run(Inspected *inspected, Shadow *shadow, Placement *first)
{
    Checkpoint *checkpoint = first->checkpoint;
    WalkOptions options = target_walk_options(inspected->target, inspected->process,
                                              family_is_first_thread(inspected->process));
    options.is_exhaustive = true;
    g_autoptr(TraceWalk) walk = trace_walk_new(inspected->target->code, shadow, &options);
    g_autoptr(GArray) stops = g_array_new(false, false, sizeof(uint64_t));
    uint64_t count = ++checkpoint->stretches, passes = first->watch->passes;
    LiveStretch stretch = {.inspected = inspected,
                           .walk = walk,
                           .open = checkpoint->kind == CHECK_BY_TRACE ? first : NULL,
                           .looks_ahead = (count & (count - 1)) == 0,
                           .stops = stops};
    update_watches(&stretch);
    run(&stretch, checkpoint);
    report(&stretch, false);
    if (first->watch->passes > passes + CLOSE_PASSES)
        checkpoint->stretches = 0;
}
