/* Keeps the agent's own processor time within a share of one core, by choosing its rate. */
#pragma once

typedef struct {
    double share;
    double credit; /* processor seconds that may still be spent; below zero it is a debt */
    int level;     /* the index of the rate: 0 is the fastest */
} Budget;

Budget budget_new(double share);
/* Accounts for a window, and sets the level for the next. */
void budget_spend(Budget *budget, double processor_seconds, double wall_seconds);
