/* Each request goes to the newest snapshot that its code has run in. The snapshot that runs is the
 * one whose request would settle the most sampled time for the least seeking. */
#include "trace/windows/schedule.h"

#include <math.h>

enum {
    NEAR_NS = 250 * MS, /* a snapshot runs natively for so long rather than have a new one taken */
    PHASE_GAP_NS = 15 * MS,
    SPREADING_NS = 200 * MS, /* after the program's end, for a loop's later windows */
};

static const double REPEAT_PART = 0.1, CORE_TO_PROGRAM_TIME = 20;
/* The shares of the run so far that make a request hot. Only the first LONG_RUN_SECONDS count, so
 * that code which turns hot late is seen. */
static const double OPEN_SHARE = 0.003, SETTLED_SHARE = 0.02, LONG_RUN_SECONDS = 30;
/* How much higher they are while a snapshot lags, so that the hottest code is reached in time. */
static const double HURRY = 8;

static int compare_hotter(const void *first, const void *second)
{
    double left = (*(TraceRequest *const *)first)->seen.seconds,
           right = (*(TraceRequest *const *)second)->seen.seconds;
    return (left < right) - (left > right);
}

/* A visit's position is an estimate whose error grows as it runs, so the limit grows too. */
static bool can_serve(const Visit *visit, const TraceRequest *request)
{
    const SampleHistory *seen = &request->seen;
    return !visit->end && visit->target->program == seen->program && visit->tid == seen->tid &&
           visit->start_ns <= seen->last_ns &&
           visit->position_ns <= 2 * seen->last_ns - visit->start_ns + FRESH_SAMPLE_NS;
}

static Visit *visit_for(const Tracer *tracer, const TraceRequest *request)
{
    Visit *newest = NULL;
    for (guint i = 0; i < tracer->visits->len; i++) {
        Visit *visit = tracer->visits->pdata[i];
        if (!visit->end && g_hash_table_contains(visit->long_entries, request))
            return visit;
        newest = can_serve(visit, request) ? visit : newest;
    }
    return newest;
}

/* Running natively takes the spare core's time, and a new snapshot takes the program's. */
static bool is_near(const Tracer *tracer, const Visit *visit, const TraceRequest *request)
{
    double reach = tracer->busy_seconds < HEAD_START_SECONDS / 3.0
                       ? NEAR_NS
                       : fmin(tracer->latest_cost * 1e9 * CORE_TO_PROGRAM_TIME, NEAR_NS);
    return MAX(request->due_ns, request->seen.first_ns) <= visit->position_ns + (uint64_t)reach;
}

static bool has_time(const Tracer *tracer, const TraceRequest *request)
{
    double share = tracer->options.core_share * (request_is_open(request) ? 1 : REPEAT_PART);
    double head_start = HEAD_START_SECONDS * (request_is_open(request) ? 1 : 0.5);
    return tracer->busy_seconds < head_start + share * elapsed_seconds(tracer);
}

/* A colder request has no window of its own, and is served by those that pass through it. */
static bool is_hot(const Tracer *tracer, const TraceRequest *request)
{
    bool is_open = request_is_open(request);
    double share = (is_open ? OPEN_SHARE : SETTLED_SHARE) * (tracer->is_behind ? HURRY : 1);
    return request->seen.seconds >= share * MIN(tracer->seconds, LONG_RUN_SECONDS);
}

static bool is_waiting(const Tracer *tracer, const TraceRequest *request)
{
    return !request_is_done(request) && is_hot(tracer, request) &&
           request->due_ns <= request->seen.last_ns && has_time(tracer, request);
}

/* Whether a snapshot was taken since the request's last sample. The next sample will show whether
 * that one can serve it. */
static bool has_newer_visit(const Tracer *tracer, const SampleHistory *seen)
{
    const Visit *newest =
        tracer->visits->len ? tracer->visits->pdata[tracer->visits->len - 1] : NULL;
    return newest && newest->start_ns > seen->last_ns;
}

bool schedule_has_backlog(const Tracer *tracer, uint64_t horizon_ns)
{
    for (guint i = 0; i < tracer->host.requests->len; i++) {
        const TraceRequest *request = tracer->host.requests->pdata[i];
        if (request_is_open(request) && request->seen.last_ns + PHASE_GAP_NS < horizon_ns &&
            request->failures == 0 && is_waiting(tracer, request) && visit_for(tracer, request))
            return true;
    }
    return false;
}

bool schedule_wants_snapshot(const Tracer *tracer, const TraceRequest *request, uint64_t now)
{
    const SampleHistory *seen = &request->seen;
    if (!is_waiting(tracer, request) || !seen->is_live || now < request->retry_ns ||
        seen->last_ns + FRESH_SAMPLE_NS < now || has_newer_visit(tracer, seen))
        return false;
    const Visit *visit = visit_for(tracer, request);
    if (!visit)
        return request_is_open(request) || !tracer->host.is_hurried;
    if (g_hash_table_contains(visit->long_entries, request))
        return false;
    if (request_is_open(request) && tracer->host.is_hurried && visit->start_ns < seen->first_ns)
        return visit->position_ns + PHASE_GAP_NS < seen->first_ns;
    return !is_near(tracer, visit, request) && !tracer->host.is_hurried;
}

static bool is_worth_running(const Tracer *tracer, const Visit *visit, const TraceRequest *request,
                             const News *news)
{
    bool is_open = request_is_open(request);
    if (!is_open && tracer->host.is_hurried)
        return false;
    uint64_t distance = MAX(request->seen.first_ns, visit->position_ns) - visit->position_ns;
    bool is_pursued = g_hash_table_contains(visit->long_entries, request);
    uint64_t limit = is_open && (request->failures == 0 || is_pursued) ? DEADLINE_NS : SPREADING_NS;
    if (news->end_ns ? now_ns() + distance > news->end_ns + limit
                     : visit->position_ns > news->horizon_ns)
        return false;
    if (is_pursued)
        return has_time(tracer, request);
    return is_waiting(tracer, request) && (is_open || is_near(tracer, visit, request));
}

/* The time that a window would settle, for each second that seeking it has taken. */
static double promise_of(const TraceRequest *request)
{
    const double window_seconds = 0.01, first_window_weight = 1e6;
    return request->seen.seconds / (window_seconds + request->seek_seconds) *
           (request_is_open(request) ? first_window_weight : 1);
}

/* Returns the visit of the most promising request. */
static Visit *assign_requests(Tracer *tracer, const News *news)
{
    Visit *chosen = NULL;
    double best = 0;
    g_ptr_array_sort(tracer->host.requests, compare_hotter);
    for (guint i = 0; i < tracer->visits->len; i++)
        g_ptr_array_set_size(((Visit *)tracer->visits->pdata[i])->assigned, 0);
    for (guint i = 0; i < tracer->host.requests->len; i++) {
        TraceRequest *request = tracer->host.requests->pdata[i];
        Visit *visit = visit_for(tracer, request);
        if (visit && request_is_done(request))
            g_hash_table_remove(visit->long_entries, request);
        if (!visit || request_is_done(request) || !is_worth_running(tracer, visit, request, news))
            continue;
        g_ptr_array_add(visit->assigned, request);
        if (promise_of(request) > best)
            chosen = visit, best = promise_of(request);
    }
    return chosen;
}

Visit *schedule_choose_visit(Tracer *tracer, const News *news)
{
    tracer->is_behind = true;
    Visit *visit = assign_requests(tracer, news);
    if (visit && visit->position_ns + NEAR_NS < news->horizon_ns)
        return visit;
    tracer->is_behind = false;
    return assign_requests(tracer, news);
}

bool schedule_needs_visit(const Tracer *tracer, const Visit *visit)
{
    for (guint i = 0; i < tracer->host.requests->len; i++) {
        const TraceRequest *request = tracer->host.requests->pdata[i];
        if ((is_waiting(tracer, request) || g_hash_table_contains(visit->long_entries, request)) &&
            visit_for(tracer, request) == visit)
            return true;
    }
    return false;
}
