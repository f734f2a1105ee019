/* One machine loop in one calling context, and the tests of the entries that samples fall in. */
#pragma once

#include "fuse/evidence/function_model.h"
#include "fuse/verdict/conclusion.h"

typedef struct SampledLoop {
    const Cfg *cfg;
    int loop;
    LoopStatement statement;
    LoopModel *model; /* NULL until it is hot */
    SampledEntries entries;
    GHashTable *summaries; /* EntrySummary by signature */
    Need need;
    bool asks_callers; /* the frame alone does not say where the loop started */
    uint64_t samples, checks;
    double seconds;
    double check_seconds; /* what the checks cost us */
} SampledLoop;

SampledLoop *sampled_loop_new(const Cfg *cfg, int loop, const LoopStatement *statement);
void sampled_loop_free(SampledLoop *sampled_loop);

/* Takes what the code alone says. `observation` may be NULL. */
void sampled_loop_model(SampledLoop *sampled_loop, ModelCache *models,
                        const Observation *observation);
/* Tests the entry that a sample is in. With `may_read`, a trip count that the sample lacks is read
 * from the process. */
void sampled_loop_check(SampledLoop *sampled_loop, ModelCache *models,
                        const Observation *observation, int frame, bool may_read);
