/* The agent's handle on one analysis process, whose answers it does not trust. */
#pragma once

#include "agent/analysis/broker.h"
#include "bpf/filter.h"
#include "profile/profile.h"

typedef struct {
    pid_t pid;
    int socket;        /* readable, unasked, only once the process has ended */
    gint64 start_time; /* monotonic, in microseconds */
    bool uses_bpf, sees_kernel;
    /* As of its last window. */
    int frequency, processes;
    uint64_t outcomes[FILTER_OUTCOMES];
} Analyst;

/* Runs this program again with `arguments`, and waits until it samples. It gets `seconds` for that
 * and for each answer. */
Analyst *analyst_start(char **arguments, Broker *broker, double seconds, GError **error);
/* Kills it. */
void analyst_free(Analyst *analyst);

/* Ends the window, sets the rate's level for the next, and returns a Profile for each group. After
 * a failure the process is gone. */
GPtrArray *analyst_take_windows(Analyst *analyst, int level, GError **error);
double analyst_processor_seconds(const Analyst *analyst);
