/* What the user asked `tune` for. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define TUNE_ERROR (g_quark_from_static_string("kremperf-tune-error"))
typedef enum { TUNE_FAILED, TUNE_INTERRUPTED, TUNE_OUT_OF_TIME } TuneError;

typedef struct {
    const char *build;          /* a shell command */
    const char *check;          /* likewise, or NULL */
    const char *const *command; /* the program and its arguments */
    const char *const *trees;   /* further directories to copy; may be NULL */
    int cores;
    double most_seconds;             /* INFINITY where there is no limit */
    void (*say)(const char *remark); /* progress, a line at a time */
} TuneOptions;
