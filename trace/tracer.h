/* Answers questions about loops and calls by tracing snapshots of the program, on a thread of its
 * own. This is the way into trace/.
 *
 * A snapshot trails the program. It runs natively from one loop in question to the next, and is
 * traced there for a window of some million instructions. */
#pragma once

#include "static/cfg/cfg.h"
#include "static/loops/memory.h"
#include "trace/analysis/code.h"

typedef struct Tracer Tracer;
/* A question and what has been done about it. The tracer owns it. */
typedef struct TraceRequest TraceRequest;

/* Addresses are the ELF's. */
typedef struct {
    const Cfg *cfg;
    int loop;               /* NO_LOOP for the calls of the function */
    uint64_t followed;      /* as in a Watch */
    uint64_t exit_test;     /* likewise */
    bool is_carried;        /* static analysis has shown that much */
    bool needs_whole_entry; /* to count its trips, or to show that its updates never meet */
    bool needs_every_exit;  /* also those that lead only to exit() or a throw */
    /* To watch a set of blocks around the loop as one, from `head` on. Its iterations are then
     * whole entries of the loop and its siblings, and the code between. */
    const bool *blocks;
    int head;
    const GArray *siblings; /* of int */
    void *owner;
} TraceQuestion;

typedef enum { TRACE_OPEN, TRACE_CLEAN, TRACE_CARRIED } TraceStatus;

typedef struct {
    void *owner;
    const WatchResult *result;
    uint64_t bias;      /* of the function's image */
    TraceStatus status; /* for the listener to set, from all that it has heard */
} TraceAnswer;

/* The snapshot stays stopped while this is heard. */
typedef struct {
    TraceAnswer *answers;
    int answer_count;
    Snapshot *snapshot;
    const LoadedImage *images;
    int image_count;
    GHashTable *calls_made; /* the set of call instructions that any window has run */
} TraceReport;

typedef struct {
    void (*listen)(void *context, TraceReport *report); /* called on the tracer's thread */
    void *context;
    CodeOwner (*owner_of)(const Binary *library);
    int most_snapshots; /* negative for no limit but their cost */
    double core_share;  /* what it may use in the long run, while it has open questions */
    bool starts_early;  /* take a snapshot of each new program while that costs nothing */
} TracerOptions;

Tracer *tracer_new(const TracerOptions *options);
void tracer_free(Tracer *tracer);

TraceRequest *tracer_ask(Tracer *tracer, const TraceQuestion *question);
/* Tells it of instructions, as an array of ELF addresses, that only count or add up. */
void tracer_add_free_instructions(Tracer *tracer, Binary *binary, const GArray *addresses);

/* One sample of a process that may still be running. */
typedef struct {
    pid_t pid, tid;
    uint64_t time_ns; /* CLOCK_MONOTONIC */
    double seconds;
    const LoadedImage *images;
    int image_count;
    bool is_live;
    bool is_crowded; /* the program has work for every core */
} Sighting;

/* Lets it take a first snapshot of a program that it has not met. One that has only just
 * started has no images yet. */
void tracer_meet(Tracer *tracer, const Sighting *sighting);
/* `requests` are those whose code the sample is in. The caller's processors become the tracer's. */
void tracer_sight(Tracer *tracer, const Sighting *sighting, TraceRequest *const *requests,
                  int count);
/* For when no more samples will come: returns once the snapshots have caught up, or a fraction of a
 * second after `end_ns`. */
void tracer_finish(Tracer *tracer, uint64_t end_ns);

/* Why the request has no answer, as an interned clause. */
const char *tracer_obstacle(const TraceRequest *request);
/* Those taken since the last call. */
int tracer_take_snapshot_count(Tracer *tracer);
