/* The names of the series that describe a profile, shared by the agent that exports them and the
 * reader that plans from them. docs/reference/agent.md describes each. */
#pragma once

#include <stddef.h>

#define SERIES_REGION "kremperf_region_info"
#define SERIES_BUILD "kremperf_build_info"
#define SERIES_RUN "kremperf_run_info"
#define SERIES_WINDOWS "kremperf_run_windows_total"
#define SERIES_FINDING "kremperf_region_finding_samples"
#define SERIES_FINDING_ITEM "kremperf_region_finding_item_info"
#define SERIES_MEASURED "kremperf_region_measured_seconds_total"
#define SERIES_DIVIDED "kremperf_region_divided_seconds_total"

/* Goes with every profile that an agent made. */
#define SERIES_TIME_NOTE \
    "Shares and speedups are of processor time: the agent does not count waiting."

/* A counter that sums one field of a record. */
typedef struct {
    const char *field;
    const char *name;
    const char *help;
} SeriesCounter;

/* A rate that combines as sum(work) / sum(work / rate), and where a Finding holds it. */
typedef struct {
    const char *name;
    size_t offset;
} SeriesMeasure;

enum { SERIES_COST_COUNT = 5, SERIES_RUN_COUNT = 4, SERIES_MEASURE_COUNT = 4 };

extern const SeriesCounter series_costs[SERIES_COST_COUNT]; /* of cost_fields */
extern const SeriesCounter series_runs[SERIES_RUN_COUNT];   /* of run_fields */
extern const SeriesMeasure series_measures[SERIES_MEASURE_COUNT];
