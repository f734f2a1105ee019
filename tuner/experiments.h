/* Finds what each step of a trial gains, and the clauses with which it gains most. */
#pragma once

#include "tuner/trial.h"

typedef struct {
    Tuning tuning;
    double seconds; /* that the step takes so */
} Outcome;

/* Fills one outcome for each step. With `is_whole`, the trial holds no other steps. False after a
 * fault or an error. */
bool experiments_run(Trial *trial, bool is_whole, Outcome *outcomes);
/* As Tuning.least_extent, given a step's times without threads and with them. It also gives the
 * seconds that the test would save. */
int experiments_least_extent(const StepTime *off, const StepTime *on, double *saving);
