/* The profile that `tune` works from, with what it has learnt of each step, and the plan that
 * follows. The planner chooses among measured and untried steps alike. */
#pragma once

#include "tuner/experiments.h"

typedef struct {
    Outcome outcome;
    bool was_verified; /* or that was tried */
} Entry;

typedef struct {
    Lab *lab;
    GArray *entries; /* of Entry, by region id */
    Profile *profile;
    Plan *plan;
    bool only_tried;
    const char *outside; /* a file that has a step, and was not copied; or NULL */
} Ledger;

Ledger ledger_new(Lab *lab);
void ledger_clear(Ledger *ledger);

Entry *ledger_entry(const Ledger *ledger, const Step *step);
/* Reads the profile and plans again, which frees the earlier steps. False after an error. */
bool ledger_plan(Ledger *ledger);
/* The profile as recorded and verified, with the tunings. The caller frees it. */
Profile *ledger_load(const Ledger *ledger);

typedef enum { STEPS_WAITING = 1, STEPS_UNTRIED = 2, STEPS_TRIED = 4 } StepKinds;

/* Some of the plan's Steps, in an array that the caller unrefs. */
GPtrArray *ledger_steps(const Ledger *ledger, unsigned kinds);
