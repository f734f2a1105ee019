/* How long each class of operation takes on a core. */
#pragma once

#include "static/ir/micro_op.h"

typedef struct {
    double cycles[LATENCY_CLASS_COUNT];
    double cycles_per_second;
} Latencies;

/* The table for this processor's family, corrected by a calibration that is cached on disk. */
const Latencies *latencies_of_host(void);
