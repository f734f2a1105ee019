/* What each architecture supplies for latencies_of_host(). */
#pragma once

#include "static/ir/latency.h"

/* The processor's maker, family and model, fit for a file name. The caller frees it. */
char *latency_processor_name(void);
/* The table for this processor's family, at a nominal clock rate. */
Latencies latency_table(void);

/* A chain of dependent instructions. Each link has `count` operations of the class measured. */
typedef struct {
    LatencyClass measures;
    int count;
    LatencyClass beside; /* one operation of an earlier chain's class, or LATENCY_FREE */
    void (*run)(long rounds);
} LatencyChain;

enum { LATENCY_LINKS_PER_ROUND = 16 };

/* The chains that this processor can run. The first is of LATENCY_INTEGER, and sets the clock. */
const LatencyChain *latency_chains(int *count);
