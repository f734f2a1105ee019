/* Puts questions to the tracer, and keeps its answers for each machine loop and recursion. */
#pragma once

#include "fuse/evidence/traced_loop.h"
#include "fuse/observation.h"

typedef struct TraceBook TraceBook;

typedef struct {
    int most_snapshots; /* 0 for none, negative for as many as their cost allows */
    bool is_endless;    /* samples never stop, as in the agent */
} TraceBookOptions;

TraceBook *trace_book_new(const TraceBookOptions *options);
void trace_book_free(TraceBook *book);

/* Each asks once, and gives the same record from then on. */
TracedLoop *trace_book_loop(TraceBook *book, const Cfg *cfg, int loop,
                            const LoopStatement *statement, const LoopModel *model,
                            bool needs_whole_entry);
TracedLoop *trace_book_recursion(TraceBook *book, const Cfg *cfg);
/* NULL where nothing was asked. */
TracedLoop *trace_book_find(TraceBook *book, const Cfg *cfg, int loop);
void trace_book_add_model(TraceBook *book, const Cfg *cfg, const LoopModel *model);

/* A sample is started before anything slow is done for it, sighted in each loop that is in
 * question, and ended. */
void trace_book_start_sample(TraceBook *book, const Observation *observation);
void trace_book_sight(TraceBook *book, const TracedLoop *traced);
void trace_book_end_sample(TraceBook *book, const Observation *observation);
void trace_book_finish(TraceBook *book, uint64_t end_ns);

/* Records may be read only while the book is locked. */
void trace_book_lock(TraceBook *book);
void trace_book_unlock(TraceBook *book);
const char *trace_book_obstacle(const TraceBook *book, const TracedLoop *traced);
int trace_book_take_snapshot_count(TraceBook *book);

/* Adds each answer to the TracedLoop that is its owner. */
void trace_report_enter(TraceReport *report);
CodeOwner trace_owner_of(const Binary *library);
