/* Chooses how a parallel loop's iterations are dealt to the threads. */
#pragma once

#include "planner/accesses/trace.h"
#include "planner/edits/advice.h"

/* The clause, which the caller frees; NULL where equal blocks will do. With `is_monotonic`, each
 * thread gets its iterations in rising order. */
char *schedule_choose(const AdviceRequest *request, const Trace *trace, double trips,
                      bool is_monotonic);
