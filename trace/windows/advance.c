/* Runs a snapshot natively, with breakpoints on the loops that are due to be traced. */
#include "trace/windows/advance.h"

#include "trace/windows/window.h"

static const double SLICE_SECONDS = 0.004;
/* A loop that is not entered afresh for so long is met at its header instead. */
enum { ENTRY_PATIENCE_NS = 8000000, MOST_STRAYS = 64 };
enum { PRECEDENCE_NS = 20000000 };

static bool is_due(const Visit *visit, const TraceRequest *request)
{
    return !request_is_done(request) && request->due_ns <= visit->position_ns;
}

/* Inner loops would always be met first, though a window on the loop around them serves them too.
 * So for a while, code that will still run later gives way to hotter code that is unsettled. */
static bool gives_way(const Visit *visit, guint index)
{
    const TraceRequest *request = visit->assigned->pdata[index];
    if (request->seen.last_ns < visit->position_ns + 2 * (uint64_t)PRECEDENCE_NS)
        return false;
    while (index-- > 0) {
        const TraceRequest *hotter = visit->assigned->pdata[index];
        if (request_is_open(hotter) && is_due(visit, hotter) && hotter->question.loop != NO_LOOP &&
            hotter->seek_seconds * 1e9 < PRECEDENCE_NS)
            return true;
    }
    return false;
}

static bool waits_at_header(const Visit *visit, const TraceRequest *request, const Watch *watch)
{
    return request->status == TRACE_OPEN || watch->entries->len == 0 ||
           g_hash_table_contains(visit->long_entries, request) ||
           visit->position_ns > MAX(request->due_ns, visit->start_ns) + ENTRY_PATIENCE_NS;
}

/* Returns the seconds until the next request is due. */
static double set_breakpoints(Visit *visit)
{
    g_autoptr(GArray) addresses = g_array_new(false, false, sizeof(uint64_t));
    double seconds = SLICE_SECONDS;
    for (guint i = 0; i < visit->assigned->len; i++) {
        TraceRequest *request = visit->assigned->pdata[i];
        const Watch *watch = target_watch(visit->target, request);
        if (!watch || request_is_done(request) || gives_way(visit, i))
            continue;
        if (!is_due(visit, request)) {
            seconds = MIN(seconds, (double)(request->due_ns - visit->position_ns) * 1e-9);
            continue;
        }
        /* An entry may be a branch that mostly goes elsewhere. */
        if (request->failures % 2 == 0)
            g_array_append_vals(addresses, watch->entries->data, watch->entries->len);
        if (request->failures % 2 || waits_at_header(visit, request, watch))
            g_array_append_val(addresses, watch->header);
    }
    GHashTableIter long_entries;
    g_hash_table_iter_init(&long_entries, visit->long_entries);
    for (void *data; g_hash_table_iter_next(&long_entries, NULL, &data);) {
        const Watch *watch = ((const LongEntry *)data)->watch;
        g_array_append_vals(addresses, watch->entries->data, watch->entries->len);
        g_array_append_vals(addresses, watch->exits->data, watch->exits->len);
    }
    snapshot_set_breakpoints(visit->snapshot, (const uint64_t *)addresses->data, addresses->len);
    return seconds;
}

static Stop run_natively(Visit *visit, double seconds)
{
    double start = visit_processor_seconds(visit);
    gint64 deadline = g_get_monotonic_time() + (gint64)(seconds * G_USEC_PER_SEC);
    Stop stop;
    do {
        stop = snapshot_run(visit->snapshot, seconds);
        if (stop.kind == STOP_SYSTEM_CALL && stop.call.remapped.size)
            translator_forget(visit->target->translator, stop.call.remapped);
    } while (stop.kind == STOP_SYSTEM_CALL && g_get_monotonic_time() < deadline);
    double used = MAX(visit_processor_seconds(visit) - start, 0);
    visit->position_ns += (uint64_t)(used * 1e9);
    for (guint i = 0; i < visit->assigned->len; i++)
        ((TraceRequest *)visit->assigned->pdata[i])->seek_seconds += used;
    GHashTableIter long_entries;
    g_hash_table_iter_init(&long_entries, visit->long_entries);
    for (void *long_entry; g_hash_table_iter_next(&long_entries, NULL, &long_entry);)
        ((LongEntry *)long_entry)->native_seconds += used;
    return stop;
}

static void end_long_entries_here(Visit *visit, const VisitHost *host)
{
    uint64_t address = snapshot_program_counter(visit->snapshot);
    uint64_t stack_pointer = snapshot_stack_pointer(visit->snapshot);
    GPtrArray *results = g_ptr_array_new_with_free_func((GDestroyNotify)watch_result_free);
    g_autoptr(GList) requests = g_hash_table_get_keys(visit->long_entries);
    for (const GList *link = requests; link; link = link->next) {
        LongEntry *long_entry = g_hash_table_lookup(visit->long_entries, link->data);
        bool is_exit = addresses_have(long_entry->watch->exits, address);
        if (!is_exit && !addresses_have(long_entry->watch->entries, address))
            continue;
        bool is_deeper = stack_pointer < long_entry->frame.stack_pointer;
        if (is_deeper && ++long_entry->strays < MOST_STRAYS)
            continue;
        is_exit &= stack_pointer == long_entry->frame.stack_pointer;
        Conflict *conflict =
            is_exit ? long_entry_overwritten_input(long_entry, visit->snapshot) : NULL;
        WatchResult *result = visit_close_long_entry(visit, link->data, is_exit ? address : 0);
        if (conflict)
            g_ptr_array_add(result->conflicts, conflict);
        g_ptr_array_add(results, result);
    }
    visit_report(visit, host, results);
}

static TraceRequest *focus_here(Visit *visit)
{
    uint64_t address = snapshot_program_counter(visit->snapshot);
    for (guint i = 0; i < visit->assigned->len; i++) {
        TraceRequest *request = visit->assigned->pdata[i];
        const Watch *watch = target_watch(visit->target, request);
        if (watch && is_due(visit, request) &&
            (address == watch->header || addresses_have(watch->entries, address)))
            return request;
    }
    return NULL;
}

void visit_advance(Visit *visit, const VisitHost *host)
{
    Stop stop = run_natively(visit, set_breakpoints(visit));
    if (stop.kind == STOP_END || stop.kind == STOP_SIGNAL)
        visit->end = stop.kind == STOP_END ? stop.reason : "it met a fault";
    if (stop.kind != STOP_BREAKPOINT)
        return;
    end_long_entries_here(visit, host);
    TraceRequest *focus = focus_here(visit);
    if (focus)
        visit_trace_window(visit, host, focus);
}
