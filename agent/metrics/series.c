/* Lists the additive series. */
#include "agent/metrics/series.h"

#include "profile/finding.h"

const SeriesCounter series_costs[SERIES_COST_COUNT] = {
    {"seconds", "kremperf_region_seconds_total", "Processor time in a region itself."},
    {"samples", "kremperf_region_samples_total", "Samples in a region itself."},
    {"cycles", "kremperf_region_cycles_total", "Cycles counted in a region itself."},
    {"instructions", "kremperf_region_instructions_total", "Instructions in those cycles."},
    {"cache_misses", "kremperf_region_cache_misses_total", "Cache misses in those cycles."},
};

const SeriesCounter series_runs[SERIES_RUN_COUNT] = {
    {"seconds", "kremperf_run_seconds_total", "Wall time of the windows that had samples."},
    {"samples", "kremperf_run_samples_total", "Samples of an executable in a cgroup."},
    {"lost", "kremperf_run_lost_samples_total", "Samples that were lost before analysis."},
    {"incomplete_stacks", "kremperf_run_incomplete_stacks_total",
     "Samples that could not be unwound to the top."},
};

const SeriesMeasure series_measures[SERIES_MEASURE_COUNT] = {
    {"self_parallelism", offsetof(Finding, self_parallelism)},
    {"trip_count", offsetof(Finding, trip_count)},
    {"entry_seconds", offsetof(Finding, entry_seconds)},
    {"entry_bytes", offsetof(Finding, entry_bytes)},
};
