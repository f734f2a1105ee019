/* One build in which some steps can be switched on and off, and are each timed within a run. */
#pragma once

#include "tuner/lab/lab.h"

typedef struct {
    const Step *step;
    char *tag;
    Setting setting;
    bool has_free_schedule;
    StepTime time; /* from the latest measurement */
} TrialStep;

typedef struct {
    Lab *lab;
    GArray *steps; /* of TrialStep */
    const char *fault;
    double seconds, processor_seconds; /* of a whole run, from the latest measurement */
} Trial;

/* Builds with the `timed` Steps, and with `others` as they are, which may be NULL. All start on. */
Trial trial_build(Lab *lab, const Plan *plan, const GPtrArray *timed, const GPtrArray *others,
                  bool varies_clauses);
void trial_clear(Trial *trial);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Trial, trial_clear)

/* Averages so many runs under the steps' settings. False after a fault or an error. */
bool trial_measure(Trial *trial, int runs);

static inline TrialStep *trial_step(const Trial *trial, guint index)
{
    return &g_array_index(trial->steps, TrialStep, index);
}
