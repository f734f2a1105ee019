/* The tracer's state, and its policy: when a new snapshot is wanted, and which one runs next. */
#pragma once

#include "trace/windows/visit.h"

#include <sched.h>

enum {
    MS = 1000000,
    FRESH_SAMPLE_NS = 50 * MS,
    DEADLINE_NS = 700 * MS, /* after the program's end, for loops that have had no window */
    HEAD_START_SECONDS = 3, /* of the tracer's own time, before `core_share` applies */
};

typedef struct Tracer Tracer;

struct Tracer {
    TracerOptions options;
    GThread *thread;

    GMutex lock; /* guards the fields down to the next blank line */
    GCond has_news;
    GPtrArray *requests;
    GHashTable *programs; /* by pid */
    GArray *free_instructions;
    TracedProgram *newcomer;
    uint64_t horizon_ns, end_ns;
    double sampled_seconds;
    pid_t feeding_thread;
    bool is_crowded, is_news, must_quit;
    int early_snapshots, unreported_snapshots;

    VisitHost host;
    GPtrArray *visits, *targets; /* the oldest first */
    uint64_t start_ns;
    double seconds; /* of all samples */
    double paused_seconds, latest_cost, busy_seconds;
    int snapshots;
    bool is_behind;
    cpu_set_t processors;
};

static inline uint64_t now_ns(void)
{
    return (uint64_t)g_get_monotonic_time() * 1000;
}

static inline double elapsed_seconds(const Tracer *tracer)
{
    return (double)(now_ns() - tracer->start_ns) * 1e-9;
}

/* A copy of the shared state, which the tracer's thread uses until it next takes the lock. */
typedef struct {
    uint64_t horizon_ns, end_ns;
    bool is_crowded, must_quit;
} News;

/* Whether code that has stopped running still waits for its first window. */
bool schedule_has_backlog(const Tracer *tracer, uint64_t horizon_ns);
bool schedule_wants_snapshot(const Tracer *tracer, const TraceRequest *request, uint64_t now);
/* Assigns the requests to visits, and returns the visit to run, or NULL. */
Visit *schedule_choose_visit(Tracer *tracer, const News *news);
/* Whether some request still depends on a visit. */
bool schedule_needs_visit(const Tracer *tracer, const Visit *visit);
