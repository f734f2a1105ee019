/* The machine's processors, and the cycle counter of each. */
#pragma once

#include <glib.h>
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
/* How fast this thread's cycle counter runs; 0 where there is none that can take samples. */
double processors_cycles_per_second(const GArray *processors);
