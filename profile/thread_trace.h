/* What each thread did, as steps of its own processor time joined by what it waited for. That
 * does not depend on how many cores it ran on, so it can be replayed on any number.
 *
 * Strings are interned or NULL, and times are in seconds. */
#pragma once

#include "profile/store/store.h"

/* A step works, then sleeps, and then does what its kind says. */
typedef enum {
    STEP_WORK,    /* nothing more */
    STEP_HOLD,    /* all of it holds the lock `object`, which it takes `count` times */
    STEP_PIECES,  /* it is `count` short pieces that any member of the team could have taken */
    STEP_WAIT,    /* waits on `object` until step number `peer` has worked */
    STEP_TIMEOUT, /* waits on `object` in vain, for `timeout` */
    STEP_BARRIER, /* waits for every step of this kind with the same `object` */
    STEP_FINISH,  /* ends a process that did a notable part of the work */
    STEP_KIND_COUNT,
} StepKind;

enum {
    STEP_SPINS = 1 << 0,       /* the waiter spins, and so resumes at once */
    STEP_SHARED = 1 << 1,      /* the lock is held for reading */
    STEP_POSTS = 1 << 2,       /* it ends by signalling, or by starting other threads */
    STEP_IS_FED = 1 << 3,      /* it waits for an item that is handed to it alone */
    STEP_JOINS_TEAM = 1 << 4,  /* an OpenMP team's work begins after it */
    STEP_AWAITS_LOCK = 1 << 5, /* its wait is for a lock that was built from a condition */
};

typedef struct {
    double end; /* of its work and sleep, on the wall clock of the recording */
    float work;
    float overhead; /* processor time in synchronisation calls */
    float sleep;    /* blocked on something outside the program's threads */
    float delay;    /* ready, but without a core; a replay ignores it */
    float timeout;
    uint32_t thread, stretch;
    uint32_t object, peer, count;
    uint32_t kind, flags;
} TraceStep;

/* Consecutive steps. A long run keeps only some windows, each standing for those like it. */
typedef struct {
    uint64_t first_number; /* steps are numbered through the whole run, modulo 2^32 */
    int step_count;
    double start, end;
    double weight; /* the wall time that it stands for, over its own */
} Window;

typedef struct {
    int pid, tid;
    const char *name;
    int role; /* the same for threads that started in the same routine */
} TracedThread;

/* One thread's work on the way to one synchronisation call, however often it went there. */
typedef struct {
    const char *function, *file; /* of the call */
    int line;
    const char *lock; /* the symbol of the lock that it holds, or "" for one without */
} Stretch;

/* The sampled time of a stretch in one region. */
typedef struct {
    int stretch, region;
    double seconds;
    double spinning_seconds; /* in a loop that only waits for memory to change */
    double sharing_seconds;  /* writing a cache line that another thread writes too */
} StretchCost;

typedef struct {
    int cores;        /* that the threads were allowed */
    uint64_t dropped; /* events that did not fit in the ring */
    bool has_edges;   /* false where most of the work ran without the preloaded library */
} TraceFacts;

typedef struct {
    TraceFacts facts;
    GArray *steps; /* of TraceStep, window after window; each thread's are in order */
    GArray *windows;
    GArray *threads;
    GArray *stretches;
    GArray *costs;
} ThreadTrace;

ThreadTrace *thread_trace_new(void);
void thread_trace_free(ThreadTrace *trace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ThreadTrace, thread_trace_free)

/* The wall time that a step took in the recording, up to its `end`. */
static inline double step_length(const TraceStep *step)
{
    return (double)step->work + step->overhead + step->sleep + step->delay;
}

/* Goes between store_append() and store_publish(). */
bool thread_trace_write(Store *store, const ThreadTrace *trace, GError **error);
/* Leaves `*trace` NULL for a profile that was recorded without --threads. */
bool thread_trace_load(const char *path, ThreadTrace **trace, GError **error);
