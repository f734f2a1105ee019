/* How much more work the same job took with threads than with one. */
#pragma once

#include "planner/threads/recording.h"

/* Shares of the recording's work. Each list holds Charge, in the same unit. */
typedef struct {
    double communication, contention;
    GArray *communicating, *contending;
} Growth;

/* Refuses a baseline that ran in parallel, or on another problem. */
bool growth_check_baseline(const ThreadRecording *recording, const ThreadRecording *baseline,
                           GError **error);
/* The caller unrefs both lists. */
Growth growth_measure(const ThreadRecording *recording, const ThreadRecording *baseline);
