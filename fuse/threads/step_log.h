/* Holds a run's steps in bounded memory. */
#pragma once

#include "profile/thread_trace.h"

typedef struct StepLog StepLog;

StepLog *step_log_new(void);
void step_log_free(StepLog *log);

/* Returns the step's number, which is never 0. */
uint32_t step_log_add(StepLog *log, const TraceStep *step);
/* A step that may still be changed; NULL once its segment has ended. */
TraceStep *step_log_recent(StepLog *log, uint32_t number);

bool step_log_is_segment_full(const StepLog *log);
/* Every thread's work up to `time` should be in the log. This may drop an earlier segment. */
void step_log_end_segment(StepLog *log, double time);
/* Moves the segments that have ended into a trace. */
void step_log_finish(StepLog *log, ThreadTrace *trace);
