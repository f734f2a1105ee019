/* The hot calls and loops of one function, and which of them could run side by side. */
#pragma once

#include "fuse/verdict/active_function.h"
#include "static/analysis.h"

typedef struct {
    const Place *place;
    Binary *binary;
    uint64_t address; /* sampled in the function: for a call, inside that instruction */
    bool is_call;
    double seconds;
    guint samples;
    Observation *kept; /* a sample, from a time when its arguments were still in use */
    int kept_frame;
} Sibling;

typedef struct {
    const Place *place;
    double seconds;
    guint samples, next_hearing, hearings;
    guint hot_set; /* a bit for each sibling that was hot at the last hearing */
    int count;
    Sibling siblings[MAX_PHASES];
    guint apart[MAX_PHASES][MAX_PHASES]; /* how many hearings found that */
    bool precedes[MAX_PHASES][MAX_PHASES], depends[MAX_PHASES][MAX_PHASES];
    Graph *graph;
} SiblingCase;

void sibling_case_clear(SiblingCase *sibling_case);
bool sibling_case_count(SiblingCase *sibling_case, const Observation *observation,
                        const ActiveFunction *active);
void sibling_case_examine(SiblingCase *sibling_case, const TaskExaminer *examiner,
                          const Observation *observation, const ActiveFunction *active,
                          const Cfg *cfg);
Finding sibling_case_conclude(const SiblingCase *sibling_case);
