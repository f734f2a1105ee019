/* One machine loop in one calling context, and the tests of the entries that samples fall in. */
#pragma once

#include "fuse/evidence/conclusion.h"
#include "fuse/function_model.h"

typedef struct LoopCase {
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
} LoopCase;

LoopCase *loop_case_new(const Cfg *cfg, int loop, const LoopStatement *statement);
void loop_case_free(LoopCase *loop_case);

/* Takes what the code alone says. `observation` may be NULL. */
void loop_case_model(LoopCase *loop_case, ModelCache *models, const Observation *observation);
/* Tests the entry that a sample is in. With `may_read`, a trip count that the sample lacks is read
 * from the process. */
void loop_case_check(LoopCase *loop_case, ModelCache *models, const Observation *observation,
                     int frame, bool may_read);
