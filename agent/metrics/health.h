/* The agent's account of itself, as /metrics gives it. */
#pragma once

#include "agent/journal.h"
#include "bpf/filter.h"

typedef struct {
    bool is_sampling, uses_bpf;
    int frequency, processes;
    double budget, processor_seconds, last_window_time;
    uint64_t memory_bytes;
    uint64_t lost, restarts, refused_files;
    uint64_t outcomes[FILTER_OUTCOMES];
    JournalCounts journal;
} Health;

/* Appends its series in Prometheus's text format. */
void health_append(const Health *health, GString *text);
