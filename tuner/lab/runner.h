/* Runs and times commands, one at a time. The first error sticks, and no later job starts. */
#pragma once

#include "tuner/options.h"

typedef struct {
    const char *const *argv;
    const char *directory;
    char **environment;
    const char *input;  /* the path of its standard input, or NULL for none */
    const char *output; /* likewise; its standard error goes to `errors` */
    const char *errors;
    double most_seconds; /* 0 for no limit but the runner's */
} Job;

typedef struct {
    int status; /* as a shell gives it */
    bool was_killed, timed_out;
    double seconds, processor_seconds;
} JobResult;

typedef struct {
    int signals;
    int interruption; /* the signal that asked us to end, or 0 */
    gint64 start;
    double most_seconds;
    GError *error;
} Runner;

/* From here on, a signal that asks us to end only stops the job. */
Runner runner_start(double most_seconds);
void runner_clear(Runner *runner);
double runner_elapsed(const Runner *runner);
JobResult runner_run(Runner *runner, const Job *job);
