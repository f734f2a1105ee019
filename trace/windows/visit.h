/* A Visit is one snapshot as the tracer runs it: natively from one loop in question to the next,
 * and traced there. */
#pragma once

#include "trace/target/target.h"
#include "trace/windows/long_entry.h"

/* What a visit needs of the tracer. */
typedef struct {
    const TracerOptions *options;
    Shadow *shadow;
    GPtrArray *requests; /* all, the hottest first */
    bool is_hurried;     /* others wait, so windows are to be short */
    /* Called every millisecond or so of a window. Returns false to end it. */
    bool (*goes_on)(void *context);
    void *context;
} VisitHost;

typedef struct {
    TraceTarget *target;
    Snapshot *snapshot;
    pid_t tid;
    uint64_t start_ns;
    uint64_t position_ns;     /* about when the program was where the snapshot is */
    GHashTable *long_entries; /* by TraceRequest */
    GPtrArray *assigned;      /* the requests that it is to serve, the hottest first */
    const char *end;          /* why it cannot go on, or NULL */
    bool is_attached;
} Visit;

/* Takes the snapshot over. */
Visit *visit_new(TraceTarget *target, Snapshot *snapshot, pid_t tid, uint64_t time_ns);
void visit_free(Visit *visit);

/* What the snapshot and the calling thread have used. */
double visit_processor_seconds(const Visit *visit);

/* Takes over an array of WatchResult. */
void visit_report(Visit *visit, const VisitHost *host, GPtrArray *results);
/* The result for a long entry that has ended between windows. */
WatchResult *visit_close_long_entry(Visit *visit, TraceRequest *request, uint64_t exit);
