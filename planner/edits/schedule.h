/* Chooses how a parallel loop's iterations are dealt to the threads. */
#pragma once

#include "planner/accesses/trace.h"
#include "planner/edits/advice.h"

/* The clause, which the caller frees; NULL where equal blocks will do. With `is_monotonic`, each
 * thread gets its iterations in rising order. */
char *schedule_choose(const AdviceRequest *request, const Trace *trace, double trips,
                      bool is_monotonic);
/* The chunk that suits a loop whose iterations are uneven. */
int schedule_chunk(double trips, int cores);
/* As Amendment.schedule takes it. The caller frees it. */
char *schedule_spell(Schedule schedule);
