/* One machine loop in one calling context, and the examination of its instances. */
#pragma once

#include "fuse/judge.h"
#include "fuse/tally.h"

enum { MAX_PENDING = 4 };

/* An instance that waits for its replay. */
typedef struct {
    Observation *observation; /* NULL where the place is free */
    GHashTable *pages; /* what was read of the process for it, which may since have changed */
    uint64_t read_ns;  /* of those pages */
    int frame;
    uint64_t signature;
    double seconds;
    int samples;
    double trips;
} Pending;

struct LoopCase {
    const Cfg *cfg;
    int loop;
    LoopStatement statement;
    Tally tally;
    GHashTable *rulings; /* by signature */
    Pending pending[MAX_PENDING];
    GArray *unconfirmed; /* clean rulings on memory that was read after the loop was last seen */
    bool asks_callers;   /* the frame alone does not say where the loop started */
    /* The instructions of its latest instance, and of the largest of a loop inside it. */
    double size, inner_size;
    uint64_t seen_ns; /* the time of its latest sample */
    uint64_t samples, checks, replays, counts, seen_targets;
    double check_seconds, replay_seconds; /* what they cost us */
    double seconds_at_replay;             /* the loop's sampled time when it was last replayed */
};

typedef struct Prober Prober;

typedef struct {
    ModelCache *models;
    bool read_memory;
    int64_t replay_steps;
    Prober *prober; /* or NULL */
} Examiner;

LoopCase *loop_case_new(const Cfg *cfg, int loop, const LoopStatement *statement);
void loop_case_free(LoopCase *loop_case);

/* Counts a sample, whether or not it is then checked. */
void loop_case_count(LoopCase *loop_case, const Observation *observation);
/* Takes what the code alone says. */
const LoopModel *loop_case_model(LoopCase *loop_case, ModelCache *models,
                                 const Observation *observation);
/* Judges the instance that a sample is in, or leaves it pending if that takes a long replay. */
void loop_case_check(LoopCase *loop_case, const Examiner *examiner, const Observation *observation,
                     int frame);
/* The pending instance with the most time, or NULL. */
Pending *loop_case_next_pending(LoopCase *loop_case);
void loop_case_replay(LoopCase *loop_case, const Examiner *examiner, Pending *pending);
/* Settles what is still open by the rulings that the same loop got, over the same addresses, in
 * another context. */
void loop_case_borrow(LoopCase *loop_case, const LoopCase *lender);
