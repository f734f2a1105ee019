/* The latencies of the processor that we run on. */
#pragma once

#include "static/ir/latency.h"

/* The table for this processor's family, corrected by a calibration that is cached on disk. */
const Latencies *latencies_of_host(void);
