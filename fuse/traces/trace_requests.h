/* Puts questions to the tracer, and keeps its answers for each machine loop and recursion. */
#pragma once

#include "fuse/evidence/observation.h"
#include "fuse/traces/traced_loop.h"

typedef struct TraceRequests TraceRequests;

typedef struct {
    int most_snapshots; /* 0 for none, negative for as many as their cost allows */
    bool is_endless;    /* samples never stop, as in the agent */
} TraceRequestsOptions;

TraceRequests *trace_requests_new(const TraceRequestsOptions *options);
void trace_requests_free(TraceRequests *requests);

/* Each asks once, and gives the same record from then on. */
TracedLoop *trace_requests_loop(TraceRequests *requests, const Cfg *cfg, int loop,
                                const LoopStatement *statement, const LoopModel *model,
                                bool needs_whole_entry);
TracedLoop *trace_requests_recursion(TraceRequests *requests, const Cfg *cfg);
/* NULL where nothing was asked. */
TracedLoop *trace_requests_find(TraceRequests *requests, const Cfg *cfg, int loop);
void trace_requests_add_model(TraceRequests *requests, const Cfg *cfg, const LoopModel *model);

/* For each sample: start it before any slow work, note each loop with a request that it is running,
 * and end it. */
void trace_requests_start_sample(TraceRequests *requests, const Observation *observation);
void trace_requests_note_running(TraceRequests *requests, const TracedLoop *traced);
void trace_requests_end_sample(TraceRequests *requests, const Observation *observation);
void trace_requests_finish(TraceRequests *requests, uint64_t end_ns);

/* Records may be read only under this lock. */
void trace_requests_lock(TraceRequests *requests);
void trace_requests_unlock(TraceRequests *requests);
const char *trace_requests_obstacle(const TraceRequests *requests, const TracedLoop *traced);
int trace_requests_take_snapshot_count(TraceRequests *requests);

/* Adds each answer to the TracedLoop that is its owner. */
void trace_report_enter(TraceReport *report);
/* One conflict with its name and lines. The answer's owner is a TracedLoop. */
Dependence trace_report_describe(const TraceReport *report, const TraceAnswer *answer,
                                 const Conflict *conflict);
CodeOwner trace_owner_of(const Binary *library);
