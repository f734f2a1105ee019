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
    guint samples, next_examination, examinations;
    guint hot_set; /* a bit for each sibling that was hot at the last examination */
    int count;
    Sibling siblings[MAX_PHASES];
    guint apart[MAX_PHASES][MAX_PHASES]; /* how many examinations found that */
    bool precedes[MAX_PHASES][MAX_PHASES], depends[MAX_PHASES][MAX_PHASES];
    Graph *graph;
} SiblingSet;

void sibling_set_clear(SiblingSet *sibling_set);
bool sibling_set_count(SiblingSet *sibling_set, const Observation *observation,
                       const ActiveFunction *active);
void sibling_set_examine(SiblingSet *sibling_set, const TaskExaminer *examiner,
                         const Observation *observation, const ActiveFunction *active,
                         const Cfg *cfg);
Finding sibling_set_conclude(const SiblingSet *sibling_set);
