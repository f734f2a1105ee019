/* What one run of `verify` gathers about one machine copy of a loop. */
#pragma once

#include "fuse/evidence/function_model.h"
#include "fuse/evidence/parts.h"
#include "fuse/traces/traced_loop.h"
#include "fuse/verify/repeats.h"
#include "static/analysis.h"
#include "trace/inspector.h"

typedef struct {
    struct GoalCheck *goal_check;
    Checkpoint *checkpoint;
    LoopCopy code;
    Parts *parts;       /* where it checks only for conflicts between these; else NULL */
    bool *has_block;    /* the same, by block of the function */
    LoopModel *model;   /* NULL for code that ought not to run */
    TracedLoop *traced; /* NULL unless its entries are checked one by one */
    /* From its entries' values and exits; or else what holds once it is reached. */
    GArray *obligations;
    uint64_t cleared_entries;
    double cleared_trips;
    GHashTable *cleared; /* the signatures of such entries -> their instructions */
    GHashTable *shapes;  /* the set of the combinations of clauses that they needed */
    double credit;       /* the seconds that testing its entries has saved over tracing them */
    Steering *steering;  /* or NULL */
    Repeats *repeats;
    uint64_t digest; /* of what steers its latest entry */
} CopyCheck;

/* Appends the check of one of `copies` to `checks`, one for its parts, and one for each place where
 * it would throw or abort. */
void copy_checks_add(GPtrArray *checks, const LoopCopy *code, const GArray *copies,
                     const Finding *expected, ModelCache *models, const GArray *images);
void copy_check_free(CopyCheck *check);

/* For a thread at the header: whether its values leave nothing for a trace to settle. */
bool copy_check_clears(CopyCheck *check, const Finding *expected, ModelCache *models,
                       Snapshot *process, const GArray *images);
void copy_check_add_hazards(CopyCheck *check, const WatchResult *result, uint64_t bias);

bool copy_check_is_proved(const CopyCheck *check);
/* Adds what the run has shown of it. Returns whether it had iterations to compare. */
bool copy_check_gather(const CopyCheck *check, const Finding *expected, GArray *obligations);
