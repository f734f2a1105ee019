/* The machine's processors, and the cycle counter of each. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int cpu;
    /* Hybrid parts have a PMU for each kind of core. Its type, shifted to be or-ed into the
     * config of a PERF_TYPE_HARDWARE event; 0 where all cores are alike. */
    uint64_t pmu_config;
} Processor;

/* The online processors under a sysfs root, usually "/sys". An array of Processor that the caller
 * unrefs. */
GArray *processors_list(const char *sysfs);

typedef struct {
    double cycles_per_second; /* at this moment; 0 where nothing counts */
    bool takes_samples;       /* a virtual PMU may count and yet never interrupt */
} CycleCounter;

/* Tries the cycle counter on this thread, for half a millisecond where it works. */
CycleCounter processors_try_cycles(const GArray *processors);
