/* How long each class of operation takes on a core. */
#pragma once

#include "static/ir/micro_op.h"

typedef struct {
    double cycles[LATENCY_CLASS_COUNT];
    double cycles_per_second;
} Latencies;
