/* Profiles without end. This process keeps the store and the server, and restarts the analysis
 * process when it fails; it parses no binary. */
#pragma once

#include "agent/analysis/analysis.h"
#include "profile/store/retention.h"

#include <gio/gio.h>

typedef struct {
    AnalysisOptions analysis;
    char **analysis_arguments; /* those with which this program calls analysis_run() */
    const char *path;
    GSocketAddress *address; /* NULL to listen nowhere */
    Retention retention;
    double window_seconds, time_limit_seconds;
    double seconds; /* how long to run; INFINITY for no end */
    guint region_limit;
    void (*note)(const char *format, ...) G_GNUC_PRINTF(1, 2); /* tells the operator */
} AgentOptions;

/* Returns at SIGINT, SIGTERM or SIGHUP, or when the watched process ends. */
bool agent_run(const AgentOptions *options, GError **error);
