/* Decides when to rehearse a recursive function, and says what the rehearsals come to. */
#pragma once

#include "fuse/task_case.h"
#include "static/task_rehearsal.h"

enum { RECURSION_DEPTHS = 48 };

typedef struct {
    const Place *place;
    RecursionFacts facts;
    double seconds, depth_seconds[RECURSION_DEPTHS]; /* by the function's frames above a sample */
    double entry_instructions;                       /* a low estimate, for the outermost call */
    guint samples, next_rehearsal, rehearsals;
    int deepest;
    int doublings; /* of the length of a rehearsal */
    bool lacks_evidence, is_dependent;
} RecursionCase;

void recursion_case_clear(RecursionCase *recursion);
bool recursion_case_count(RecursionCase *recursion, const Observation *observation,
                          const ActiveFunction *active);
void recursion_case_examine(RecursionCase *recursion, const TaskExaminer *examiner,
                            const Observation *observation, const Cfg *cfg);
Finding recursion_case_conclude(const RecursionCase *recursion);
