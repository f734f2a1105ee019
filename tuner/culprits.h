/* Finds the steps that break a build or an answer, by halving. */
#pragma once

#include "tuner/ledger.h"

/* Marks at least one of the Steps with a fault. Where no half shows it alone, all get it. */
void culprits_mark(Ledger *ledger, const GPtrArray *steps, const char *fault);
