/* A bucket of credit that fills at the allowed share. It absorbs the one-off analysis of a new
 * binary, and where no rate fits the budget exactly, two neighbouring ones take turns. */
#include "agent/budget.h"

#include "sampler/perf/rate_schedule.h"

#include <glib.h>

/* How much wall time's allowance the bucket holds, and how much of a debt has to be repaid. */
static const double BUCKET_SECONDS = 1800, DEBT_SECONDS = 120;

Budget budget_new(double share)
{
    return (Budget){.share = share, .credit = share * BUCKET_SECONDS};
}

void budget_spend(Budget *budget, double processor_seconds, double wall_seconds)
{
    double saved = budget->share * wall_seconds - processor_seconds;
    budget->credit = CLAMP(budget->credit + saved, -budget->share * DEBT_SECONDS,
                           budget->share * BUCKET_SECONDS);
    if (budget->credit < 0 && saved < 0)
        budget->level = MIN(budget->level + 1, RATE_LEVEL_LIMIT - 1);
    else if (budget->credit > 0 && saved > 0)
        budget->level = MAX(budget->level - 1, 0);
}
