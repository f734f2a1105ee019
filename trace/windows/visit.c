#include "trace/windows/visit.h"

#include <time.h>

Visit *visit_new(TraceTarget *target, Snapshot *snapshot, pid_t tid, uint64_t time_ns)
{
    Visit *visit = g_new(Visit, 1);
    *visit = (Visit){
        .target = target,
        .snapshot = snapshot,
        .tid = tid,
        .start_ns = time_ns,
        .position_ns = time_ns,
        .long_entries = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)long_entry_free),
        .assigned = g_ptr_array_new(),
    };
    return visit;
}

void visit_free(Visit *visit)
{
    g_hash_table_unref(visit->long_entries);
    g_ptr_array_unref(visit->assigned);
    snapshot_free(visit->snapshot);
    g_free(visit);
}

void visit_report(Visit *visit, const VisitHost *host, GPtrArray *results)
{
    TraceTarget *target = visit->target;
    g_autofree TraceAnswer *answers = g_new(TraceAnswer, results->len);
    g_autofree TraceRequest **asked = g_new(TraceRequest *, results->len);
    TraceReport report = {answers,
                          0,
                          visit->snapshot,
                          &g_array_index(target->images, LoadedImage, 0),
                          (int)target->images->len,
                          target->code->calls_made};
    for (guint i = 0; i < host->requests->len; i++) {
        TraceRequest *request = host->requests->pdata[i];
        const Watch *watch = g_hash_table_lookup(target->watches, request);
        for (guint j = 0; watch && j < results->len; j++) {
            if (((const WatchResult *)results->pdata[j])->watch != watch)
                continue;
            asked[report.answer_count] = request;
            answers[report.answer_count++] = (TraceAnswer){
                request->question.owner, results->pdata[j], target_bias(target, request), 0};
        }
    }
    if (report.answer_count)
        host->options->listen(host->options->context, &report);
    for (int i = 0; i < report.answer_count; i++) {
        asked[i]->status = answers[i].status;
        asked[i]->is_timed |= answers[i].result->timed_iterations > 0;
        asked[i]->has_trips |= answers[i].result->entries || answers[i].result->estimated_trips > 0;
    }
    g_ptr_array_unref(results);
}

WatchResult *visit_close_long_entry(Visit *visit, TraceRequest *request, uint64_t exit)
{
    const LongEntry *long_entry = g_hash_table_lookup(visit->long_entries, request);
    WatchResult *result = watch_result_new(long_entry->watch);
    result->exit_target = exit;
    result->estimated_trips = exit ? long_entry_estimate_trips(long_entry) : 0;
    g_hash_table_remove(visit->long_entries, request);
    return result;
}

static double seconds_on(clockid_t clock)
{
    struct timespec used = {0};
    clock_gettime(clock, &used);
    return (double)used.tv_sec + (double)used.tv_nsec * 1e-9;
}

double visit_processor_seconds(const Visit *visit)
{
    clockid_t clock;
    bool is_alive = clock_getcpuclockid(snapshot_pid(visit->snapshot), &clock) == 0;
    return seconds_on(CLOCK_THREAD_CPUTIME_ID) + (is_alive ? seconds_on(clock) : 0);
}
