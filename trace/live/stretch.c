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
    const Post *open; /* the outermost that is under way, or about to be */
    bool has_lasted;  /* for a whole chunk */
    bool looks_ahead; /* to learn whether the next entry follows closely */
    bool is_spent;    /* the walk holds a loop that is no longer wanted, and so is never idle */
    GArray *stops;
    const Post *steered; /* whose entry has its steering noted, or NULL */
    WatchResult before;  /* that entry */
} Stretch;

static Post *post_at(const Stretch *stretch, guint index)
{
    return stretch->inspected->posts->pdata[index];
}

static bool is_open(const Stretch *stretch, const Post *post)
{
    return post->watch && trace_walk_open_entry(stretch->walk, post->watch, &(OpenEntry){0});
}

static const Post *find_open(Stretch *stretch)
{
    const Watch *outermost = trace_walk_outermost(stretch->walk);
    for (guint i = 0; outermost && i < stretch->inspected->posts->len; i++)
        if (post_at(stretch, i)->watch == outermost)
            return post_at(stretch, i);
    return NULL;
}

static void update_watches(Stretch *stretch)
{
    for (guint i = 0; i < stretch->inspected->posts->len; i++) {
        const Post *post = post_at(stretch, i);
        if (!post->watch)
            continue;
        if (post->watch->was_skipped && !post->checkpoint->gap)
            post->checkpoint->gap = g_intern_static_string(
                "it ran too deep in a recursion, or under a library's lock, to be traced");
        if (post->checkpoint->gap && trace_walk_instructions(stretch->walk) > FUTILE_INSTRUCTIONS)
            checkpoint_give_up(post->checkpoint, post->checkpoint->gap);
        const WatchResult *result = trace_walk_result(stretch->walk, post->watch);
        if (post->checkpoint->is_spare && result && result->instructions > SPARE_INSTRUCTIONS)
            checkpoint_give_up(post->checkpoint, NOT_PLANNED);
        post->watch->is_wanted = checkpoint_is_traced(post->checkpoint);
        stretch->is_spent |= !post->watch->is_wanted && is_open(stretch, post);
    }
}

static void report(Stretch *stretch, bool is_interim)
{
    const Inspected *inspected = stretch->inspected;
    g_autofree TraceAnswer *answers = g_new(TraceAnswer, inspected->posts->len);
    TraceReport report = {answers,
                          0,
                          inspected->process,
                          (const LoadedImage *)inspected->images->data,
                          (int)inspected->images->len,
                          inspected->target->code->calls_made};
    for (guint i = 0; i < inspected->posts->len; i++) {
        const Post *post = post_at(stretch, i);
        const WatchResult *result = trace_walk_result(stretch->walk, post->watch);
        if (result && post->watch->is_wanted)
            answers[report.answer_count++] =
                (TraceAnswer){post->checkpoint->request.question.owner, result, post->bias, 0};
    }
    if (report.answer_count)
        inspected->options->listen(inspected->options->context, &report, is_interim);
    update_watches(stretch);
}

static uint64_t tail_of(const Stretch *stretch)
{
    bool goes_on = stretch->looks_ahead || trace_walk_has_leftovers(stretch->walk);
    return goes_on && !stretch->is_spent ? TAIL_INSTRUCTIONS : 0;
}

static bool is_long(const Stretch *stretch)
{
    const WatchResult *result = trace_walk_result(stretch->walk, stretch->open->watch);
    return stretch->has_lasted || !result ||
           result->instructions >= LONG_INSTRUCTIONS * result->entries;
}

static void choose_stops(Stretch *stretch)
{
    g_array_set_size(stretch->stops, 0);
    if (stretch->open && (is_long(stretch) || !tail_of(stretch)))
        g_array_append_vals(stretch->stops, stretch->open->watch->exits->data,
                            stretch->open->watch->exits->len);
    for (guint i = 0; !stretch->open && i < stretch->inspected->posts->len; i++)
        if (post_at(stretch, i)->checkpoint->kind == CHECK_AT_ENTRY && post_at(stretch, i)->watch)
            g_array_append_val(stretch->stops, post_at(stretch, i)->watch->header);
}

static bool chunk_runs(const TraceChunk *chunk, uint64_t address)
{
    for (size_t at = 0; at < chunk->word_count; at += chunk->blocks[chunk->words[at]]->word_count)
        if (chunk->blocks[chunk->words[at]]->address == address)
            return true;
    return false;
}

/* `unread` is what the walk could not take, if anything. */
static void give_up(Stretch *stretch, const char *gap, const TraceChunk *unread)
{
    for (guint i = 0; i < stretch->inspected->posts->len; i++) {
        const Post *post = post_at(stretch, i);
        if (is_open(stretch, post) ||
            (post->watch && unread && chunk_runs(unread, post->watch->header)))
            checkpoint_give_up(post->checkpoint, gap);
    }
    inspected_give_up_here(stretch->inspected, gap);
}

static bool ends_thread(const SystemCall *call)
{
    return g_strv_contains((const char *[]){"exit", "exit_group", "execve", NULL}, call->name);
}

/* Returns false where the thread can go on only natively. */
static bool advance(Stretch *stretch)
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
static bool check_entry(Stretch *stretch)
{
    const Inspected *inspected = stretch->inspected;
    const InspectorOptions *options = inspected->options;
    bool is_at_header = false;
    for (guint i = 0; i < inspected->posts->len; i++) {
        const Post *post = post_at(stretch, i);
        Checkpoint *checkpoint = post->checkpoint;
        if (!checkpoint_is_traced(checkpoint) || !post->watch ||
            post->watch->header != snapshot_program_counter(inspected->process))
            continue;
        is_at_header = true;
        checkpoint->wants_steering = false;
        if (checkpoint->kind == CHECK_AT_ENTRY &&
            options->clears(options->context, checkpoint, inspected->process, inspected->images))
            continue;
        if (!stretch->open && checkpoint->wants_steering)
            stretch->steered = post;
        stretch->open = stretch->open ? stretch->open : post;
    }
    if (stretch->steered) {
        const WatchResult *result = trace_walk_result(stretch->walk, stretch->steered->watch);
        stretch->before = result ? *result : (WatchResult){0};
        trace_walk_note_steering(stretch->walk);
    }
    return is_at_header;
}

/* Memory is as the entry left it only if the thread has stopped right at its end. */
static void report_steering(Stretch *stretch)
{
    const Post *post = g_steal_pointer(&stretch->steered);
    const InspectorOptions *options = stretch->inspected->options;
    const WatchResult *result = trace_walk_result(stretch->walk, post->watch);
    g_autoptr(GArray) memory = trace_walk_take_steering(stretch->walk);
    if (result && result->entries == stretch->before.entries + 1 && !result->was_abandoned &&
        trace_walk_idle_instructions(stretch->walk) == 0)
        options->steered(options->context, post->checkpoint, stretch->inspected->process, memory,
                         result->instructions - stretch->before.instructions,
                         result->entry_trips - stretch->before.entry_trips);
}

static void run(Stretch *stretch, Checkpoint *first)
{
    uint64_t review = FIRST_REVIEW_INSTRUCTIONS;
    for (bool is_first = true;; is_first = false) {
        const Post *before = stretch->open;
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
        /* A way in may be a branch that mostly goes elsewhere. */
        if (is_first && !is_at_header && first->kind == CHECK_AT_ENTRY &&
            ++first->bypasses > MOST_BYPASSES)
            first->kind = CHECK_BY_TRACE;
        if (!stretch->open &&
            (is_at_header || trace_walk_idle_instructions(stretch->walk) >= tail_of(stretch)))
            return;
    }
}

void stretch_run(Inspected *inspected, Shadow *shadow, Post *first)
{
    Checkpoint *checkpoint = first->checkpoint;
    WalkOptions options = target_walk_options(inspected->target, inspected->process,
                                              family_is_first_thread(inspected->process));
    options.is_exhaustive = true;
    g_autoptr(TraceWalk) walk = trace_walk_new(inspected->target->code, shadow, &options);
    g_autoptr(GArray) stops = g_array_new(false, false, sizeof(uint64_t));
    uint64_t count = ++checkpoint->stretches, passes = first->watch->passes;
    Stretch stretch = {.inspected = inspected,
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
