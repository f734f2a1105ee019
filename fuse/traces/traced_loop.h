/* What traces have shown of one machine loop, or of one function's calls, in all its contexts. */
#pragma once

#include "fuse/evidence/loop_model.h"
#include "fuse/traces/storage_names.h"
#include "trace/tracer.h"

typedef struct {
    uint64_t first, second; /* ELF addresses of the calls */
    uint64_t independent, dependent;
    Dependence witness;
    bool has_reuse;
    Dependence reuse;
} TracedPair;

typedef struct {
    const Cfg *cfg;
    LoopStatement statement;
    LoopModel *model; /* NULL for a function */
    TraceRequest *request;

    GArray *obligations;    /* the witnesses and clauses that were seen */
    GHashTable *calls_made; /* the notes of those of the model's uncertain calls that ran */
    uint64_t windows, compared, iterations, instructions, shortest, longest;
    uint64_t entries, entry_trips;
    double estimated_trips;
    bool has_ended, has_left_early;
    bool is_exhaustive; /* no iteration of its entries is left out */
    uint64_t timed_iterations;
    double critical_cycles, recurrence_cycles;

    GArray *pairs; /* of TracedPair */
    uint64_t work, span;
} TracedLoop;

TracedLoop *traced_loop_new(const Cfg *cfg, const LoopStatement *statement, const LoopModel *model);
void traced_loop_free(TracedLoop *traced);

/* What is needed to put a window's addresses in the programmer's terms. */
typedef struct {
    NamedStorage (*name)(void *context, const LoopFrame *loop, uint64_t address,
                         uint64_t instruction);
    void *context;
    const LoadedImage *images;
    int image_count;
    uint64_t bias; /* of the loop's binary */
} NamingContext;

TraceStatus traced_loop_add(TracedLoop *traced, const WatchResult *result,
                            const NamingContext *naming);
/* Whether enough iterations were compared to discharge what the static tests left open. */
bool traced_loop_is_enough(const TracedLoop *traced);

/* sharing.c: sorts a window's conflicts into witnesses, reductions and private storage. */
void sharing_classify(const TracedLoop *traced, const WatchResult *result,
                      const NamingContext *naming, GArray *obligations);
/* A conflict with its name and lines. */
Dependence traced_dependence(const TracedLoop *traced, const Conflict *conflict,
                             const NamingContext *naming, const NamedStorage *storage);
NamedStorage traced_storage(const TracedLoop *traced, const Conflict *conflict, const Watch *watch,
                            const NamingContext *naming);
