/* What a client asks to have traced, and how the answers reach it. */
#pragma once

#include "static/cfg/cfg.h"
#include "static/loops/memory.h"
#include "trace/code/code.h"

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
    TaskHost *host;         /* as in a Watch */
    void *owner;
} TraceQuestion;

typedef enum { TRACE_OPEN, TRACE_CLEAN, TRACE_CARRIED } TraceStatus;

typedef struct {
    void *owner;
    const WatchResult *result;
    uint64_t bias;      /* of the function's image */
    TraceStatus status; /* for the listener to set, from all its answers so far */
} TraceAnswer;

/* The snapshot stays stopped while the listener has this. */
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
