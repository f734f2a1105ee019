/* What the tracer keeps of each process and each question. Times are on the samples' clock. */
#pragma once

#include "trace/target/question.h"

/* One program that a process runs. It is counted by reference. */
typedef struct {
    pid_t pid, tid;
    GArray *images; /* of LoadedImage; replaced, never changed */
    bool was_met;
    const char *refusal; /* why it may have no snapshot, or NULL */
} TracedProgram;

typedef struct {
    TracedProgram *program; /* NULL until it is seen */
    pid_t tid;
    uint64_t first_ns, last_ns;
    double seconds;
    bool is_live;
} SampleHistory;

struct TraceRequest {
    TraceQuestion question;
    SampleHistory shared; /* under the tracer's lock */
    const char *obstacle;

    /* The tracer's thread has the rest to itself. */
    SampleHistory seen;
    TraceStatus status;
    uint64_t due_ns;     /* when its next window should start */
    uint64_t retry_ns;   /* when it may next ask for a snapshot */
    double seek_seconds; /* of native running since its last one */
    int windows;         /* that told something */
    int failures, snapshots;
    bool is_timed, has_trips, has_iterations;
};

static inline bool request_is_open(const TraceRequest *request)
{
    return request->status == TRACE_OPEN && !request->question.is_carried;
}

static inline bool request_is_done(const TraceRequest *request)
{
    enum { MOST_FAILURES = 4, MOST_CARRIED_WINDOWS = 3 };
    bool has_figures =
        (request->question.loop == NO_LOOP ||
         (request->is_timed && (request->has_iterations || request->windows >= 2))) &&
        (request->has_trips || !request->question.needs_whole_entry);
    return request->failures >= MOST_FAILURES ||
           (request->status == TRACE_CARRIED &&
            (has_figures || request->windows >= MOST_CARRIED_WINDOWS));
}

static inline void request_set_obstacle(TraceRequest *request, const char *obstacle)
{
    g_atomic_pointer_set(&request->obstacle, g_intern_string(obstacle));
}
