/* The analysis process: it opens the sampler, gives up its privileges, and from then on turns
 * samples into a time window whenever the agent asks for one. */
#pragma once

#include "agent/analysis/sandbox.h"
#include "sampler/perf/perf_source.h"

/* The descriptors that it is started with. */
enum { ANALYSIS_CONTROL_FD = 3, ANALYSIS_BROKER_FD, ANALYSIS_PROGRESS_FD };

typedef struct {
    PerfSourceOptions sampling;
    SandboxOptions sandbox;
    double budget; /* the share of one core that the whole agent may use */
} AnalysisOptions;

/* It first sends {"event", "sampler", "kernel"}, or {"error"}. It then answers each request
 * {"level"} with
 * {"windows", "frequency", "processes", "outcomes"}, until the agent hangs up. */
G_NORETURN void analysis_run(const AnalysisOptions *options);
