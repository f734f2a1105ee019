/* One window of a trace: how long it is, and when each of its loops is due for the next. It starts
 * for one request, its focus, and serves every other that it meets. */
#include "trace/windows/window.h"

#include <string.h>

enum {
    FIRST_INSTRUCTIONS = 6000000, /* while nothing is known */
    LATER_INSTRUCTIONS = 1000000,
    WHOLE_ENTRY_INSTRUCTIONS = 30000000, /* to count its trips, or to finish its timing */
    FOCUS_TIMING_INSTRUCTIONS = 16000000,
    PASSING_TIMING_INSTRUCTIONS = 200000,
    MOST_INSTRUCTIONS = 160000000,
    IDLE_INSTRUCTIONS = 100000,
    SHADOW_BYTES_PER_INSTRUCTION = 4, /* take as long to set up */
    HURRIED_FACTOR = 6,
    MAX_LONG_ENTRIES = 3,
    LEAST_GAP_NS = 4000000,
    NATIVE_INSTRUCTIONS_PER_NS = 8,
};

typedef struct {
    Visit *visit;
    TraceRequest *focus;
    Watch *watch;
    LongEntry *long_entry; /* that it resumes, or NULL */
    TraceWalk *walk;
    uint64_t active_instructions; /* when the focus was last seen at work */
    uint64_t iterations;
} TraceWindow;

static bool is_function(const TraceRequest *request)
{
    return request->question.loop == NO_LOOP;
}

static void choose_watches(const TraceWindow *window, const VisitHost *host)
{
    Visit *visit = window->visit;
    for (guint i = 0; i < host->requests->len; i++) {
        const TraceRequest *request = host->requests->pdata[i];
        Watch *watch = target_watch(visit->target, request);
        if (!watch)
            continue;
        bool is_hungry =
            !request_is_done(request) && (request->status != TRACE_CLEAN || request->windows < 2 ||
                                          request->due_ns <= visit->position_ns);
        watch->is_wanted = request == window->focus ||
                           (is_hungry && is_function(request) == is_function(window->focus));
        watch->is_carried = request->question.is_carried || request->status == TRACE_CARRIED;
        watch->timing_budget = request->is_timed          ? 0
                               : request == window->focus ? FOCUS_TIMING_INSTRUCTIONS
                                                          : PASSING_TIMING_INSTRUCTIONS;
    }
}

/* A library that the snapshot loaded for itself may lie elsewhere than the program's. */
static bool has_same_code(const TraceWindow *window)
{
    uint8_t bytes[16];
    size_t size;
    uint64_t address = window->watch->header - target_bias(window->visit->target, window->focus);
    const uint8_t *code = binary_bytes(window->focus->question.cfg->binary, address, &size);
    size = MIN(size, sizeof bytes);
    return code &&
           snapshot_read(window->visit->snapshot, window->watch->header, bytes, size) == size &&
           memcmp(bytes, code, size) == 0;
}

static TraceWalk *start_walk(TraceWindow *window, const VisitHost *host)
{
    Visit *visit = window->visit;
    LongEntry *long_entry = g_hash_table_lookup(visit->long_entries, window->focus);
    if (long_entry && snapshot_program_counter(visit->snapshot) == window->watch->header &&
        snapshot_stack_pointer(visit->snapshot) == long_entry->frame.stack_pointer &&
        (long_entry->present = snapshot_freeze(visit->snapshot)))
        window->long_entry = long_entry;
    bool is_main_thread = visit->tid == visit->target->program->pid;
    WalkOptions options = target_walk_options(visit->target, visit->snapshot, is_main_thread);
    if (window->long_entry) {
        options.resumed = window->watch;
        options.changed = long_entry_changes;
        options.context = window->long_entry;
    }
    return trace_walk_new(visit->target->code, host->shadow, &options);
}

static bool is_long_enough(TraceWindow *window, const VisitHost *host)
{
    const TraceRequest *focus = window->focus;
    const WatchResult *result = trace_walk_result(window->walk, window->watch);
    uint64_t instructions = trace_walk_instructions(window->walk);
    OpenEntry entry = {0};
    bool is_open = trace_walk_open_entry(window->walk, window->watch, &entry);
    if (is_open || (result && result->iterations != window->iterations))
        window->active_instructions = instructions;
    if (!result || instructions - window->active_instructions > IDLE_INSTRUCTIONS)
        return instructions - window->active_instructions > IDLE_INSTRUCTIONS;
    window->iterations = result->iterations;
    instructions += host->shadow->size / SHADOW_BYTES_PER_INSTRUCTION;
    instructions *= host->is_hurried && result->compared ? HURRIED_FACTOR : 1;
    if (is_function(focus))
        return instructions >= FIRST_INSTRUCTIONS;

    /* An earlier window may have ended at a conflict that proved harmless, such as the lazy binding
     * of a call. */
    bool was_cleared = focus->windows && focus->status == TRACE_OPEN;
    bool is_carried = (result->is_carried && !was_cleared) || window->watch->is_carried;
    bool finishes_entry = entry.is_from_start && !result->entries &&
                          focus->question.needs_whole_entry && !focus->has_trips &&
                          focus->windows < 2;
    if (entry.is_being_timed || (finishes_entry && result->iterations))
        return instructions >= (result->iterations ? WHOLE_ENTRY_INSTRUCTIONS : FIRST_INSTRUCTIONS);
    /* To list all that a carried loop shares takes two iterations, where they are not too long. */
    if (is_carried && result->compared < 2 && window->long_entry && !focus->has_iterations &&
        window->long_entry->native_seconds * 1e9 * NATIVE_INSTRUCTIONS_PER_NS < FIRST_INSTRUCTIONS)
        return instructions >= WHOLE_ENTRY_INSTRUCTIONS;
    if (result->compared >= (window->long_entry ? 1 : 2) || (is_carried && !result->iterations))
        return instructions >= (focus->status == TRACE_OPEN && !(is_carried && result->compared)
                                    ? FIRST_INSTRUCTIONS
                                    : LATER_INSTRUCTIONS);
    /* With long iterations, comparing memory with a frozen copy finds a conflict more cheaply than
     * tracing on, so that is tried first. */
    if (window->long_entry)
        return instructions >= (uint64_t)MOST_INSTRUCTIONS >> MIN(focus->windows, 2);
    return instructions >= (uint64_t)FIRST_INSTRUCTIONS * (result->iterations ? 4 : 1);
}

static void run_window(TraceWindow *window, const VisitHost *host)
{
    Visit *visit = window->visit;
    double start = visit_processor_seconds(visit);
    for (bool goes_on = true; goes_on;) {
        TraceChunk chunk = {0};
        Stop stop = translator_run(visit->target->translator, visit->snapshot, &chunk);
        goes_on = trace_walk_chunk(window->walk, &chunk);
        if (!goes_on)
            request_set_obstacle(window->focus, "its iterations touch too much memory to trace");
        if (goes_on && stop.kind == STOP_SYSTEM_CALL)
            trace_walk_system_call(window->walk, &stop.call);
        if (stop.kind == STOP_END)
            visit->end = stop.reason;
        /* The part of the trace that was not analysed may have ended any long entry. */
        if (!goes_on)
            g_hash_table_remove_all(visit->long_entries), window->long_entry = NULL;
        goes_on =
            goes_on && !visit->end && !is_long_enough(window, host) && host->goes_on(host->context);
    }
    visit->position_ns += trace_walk_instructions(window->walk) / NATIVE_INSTRUCTIONS_PER_NS;
    const WatchResult *result = trace_walk_result(window->walk, window->watch);
    const Symbol *function = window->focus->question.cfg->symbol;
    g_debug("window of %" G_GUINT64_FORMAT
            " instructions in %.2f ms, %zu MB of shadow, %" G_GUINT64_FORMAT
            " iterations%s, at loop %d of %s",
            trace_walk_instructions(window->walk), (visit_processor_seconds(visit) - start) * 1e3,
            host->shadow->size >> 20, result ? result->iterations : 0,
            window->long_entry ? ", resumed" : "", window->focus->question.loop,
            function->name ? function->name : "?");
}

static void close_passed_long_entries(Visit *visit, GPtrArray *results)
{
    g_autoptr(GList) requests = g_hash_table_get_keys(visit->long_entries);
    for (const GList *link = requests; link; link = link->next) {
        const LongEntry *long_entry = g_hash_table_lookup(visit->long_entries, link->data);
        if (long_entry->passes != long_entry->watch->passes)
            g_ptr_array_add(
                results, visit_close_long_entry(visit, link->data, long_entry->watch->passed_exit));
    }
}

/* A frozen base makes the snapshot copy each page that it writes, which the others would wait for.
 */
static bool can_afford_long_entry(const TraceWindow *window, const VisitHost *host)
{
    const double cheap_seconds = 0.05;
    for (guint i = 0; i < host->requests->len; i++) {
        const TraceRequest *other = host->requests->pdata[i];
        if (other != window->focus && request_is_open(other) && other->failures == 0)
            return snapshot_cost(snapshot_pid(window->visit->snapshot)) < cheap_seconds ||
                   (window->focus->failures > 0 && request_is_open(window->focus) &&
                    !host->is_hurried);
    }
    return true;
}

static void keep_long_entry(TraceWindow *window, const VisitHost *host)
{
    Visit *visit = window->visit;
    const WatchResult *result = trace_walk_result(window->walk, window->watch);
    OpenEntry entry;
    if (visit->end || is_function(window->focus) ||
        !trace_walk_open_entry(window->walk, window->watch, &entry))
        return;
    LongEntry *long_entry = g_hash_table_lookup(visit->long_entries, window->focus);
    /* Where entries are short, the next window is better spent on whole ones. */
    if (!long_entry && !result->entries &&
        g_hash_table_size(visit->long_entries) < MAX_LONG_ENTRIES &&
        can_afford_long_entry(window, host) &&
        (long_entry = long_entry_new(window->watch, &entry, visit->snapshot)))
        g_hash_table_insert(visit->long_entries, window->focus, long_entry);
    if (!long_entry || entry.frame.stack_pointer != long_entry->frame.stack_pointer)
        return;
    long_entry->passes = window->watch->passes;
    long_entry->iterations += result->iterations;
    long_entry->instructions += result->instructions;
    g_clear_pointer(&long_entry->inputs, g_array_unref);
    long_entry->inputs = result->is_carried ? NULL : trace_walk_inputs(window->walk, window->watch);
}

/* The gaps between windows grow geometrically, so that few windows cover a long run. */
static void schedule(const TraceWindow *window, TraceRequest *request, const WatchResult *result)
{
    enum { TELLING_ITERATIONS = 8 };
    uint64_t now = window->visit->position_ns;
    bool is_focus = request == window->focus;
    bool is_pursued = g_hash_table_contains(window->visit->long_entries, request);
    bool tells =
        result && ((is_function(request) && result->iterations) ||
                   (is_focus && window->watch->is_carried) || (is_focus && result->is_carried) ||
                   result->compared >= (is_focus || result->entries ? 1 : TELLING_ITERATIONS));
    if (tells) {
        request->windows++;
        request->seek_seconds = 0;
        /* If this window could not time the loop, the next could not either. */
        request->is_timed |= is_focus && window->watch->is_carried;
        uint64_t age = now - MIN(now, request->seen.first_ns);
        uint64_t gap = MAX(2 * age, (uint64_t)LEAST_GAP_NS << MIN(request->windows - 1, 8));
        /* Gaps that doubled could leave all of a long entry's second half unseen. */
        request->due_ns = now + (is_pursued ? MAX(age / 2, LEAST_GAP_NS) : gap);
        request->has_iterations |= result->compared > 0;
        if (is_pursued && !request->has_iterations)
            request->due_ns = now;
    } else if (is_focus) {
        request->failures += window->long_entry ? 3 : 1;
        request->seek_seconds *= !is_pursued;
        request->due_ns = now + (is_pursued ? 0 : (uint64_t)LEAST_GAP_NS << request->failures);
        if (result && !result->iterations && !window->visit->end)
            request_set_obstacle(request, "its iterations are too long to trace");
        else if (!window->visit->end)
            request_set_obstacle(request, "no traced entry had a second iteration");
    }
}

void visit_trace_window(Visit *visit, const VisitHost *host, TraceRequest *focus)
{
    TraceTarget *target = visit->target;
    TraceWindow window = {visit, focus, target_watch(target, focus), NULL, NULL, 0, 0};
    if (!visit->is_attached && !translator_attach(target->translator, visit->snapshot))
        visit->end = "it had no room for the translated code";
    else if (!has_same_code(&window))
        visit->end = "it loaded a library at another address";
    if (visit->end)
        return;
    visit->is_attached = true;
    target->snapshot = visit->snapshot;
    choose_watches(&window, host);
    g_autoptr(TraceWalk) walk = window.walk = start_walk(&window, host);
    Conflict *overwritten =
        window.long_entry ? long_entry_overwritten_input(window.long_entry, visit->snapshot) : NULL;
    run_window(&window, host);
    if (window.long_entry)
        g_clear_pointer(&window.long_entry->present, snapshot_free);

    GPtrArray *results = g_ptr_array_new_with_free_func((GDestroyNotify)watch_result_free);
    close_passed_long_entries(visit, results);
    keep_long_entry(&window, host);
    for (guint i = 0; i < host->requests->len; i++) {
        const Watch *watch = g_hash_table_lookup(target->watches, host->requests->pdata[i]);
        schedule(&window, host->requests->pdata[i], watch ? trace_walk_result(walk, watch) : NULL);
    }
    const WatchResult *own = trace_walk_result(walk, window.watch);
    if (overwritten && own)
        g_ptr_array_add(own->conflicts, g_steal_pointer(&overwritten));
    g_free(overwritten);
    g_ptr_array_extend_and_steal(results, trace_walk_finish(walk));
    visit_report(visit, host, results);
    if (request_is_done(focus))
        g_hash_table_remove(visit->long_entries, focus);
}
