/* From a serial program to the patch that was measured to be fastest. */
#pragma once

#include "planner/edits/patch.h"
#include "profile/store/store.h"
#include "tuner/options.h"

/* A step that was tried. Its strings are interned. */
typedef struct {
    Site site;
    Tuning tuning;
    double coverage;
    bool is_kept;
} TriedStep;

typedef struct {
    GString *diff;         /* empty where nothing made the program faster */
    char *directory;       /* in which `patch -p1` takes it */
    GArray *steps;         /* of TriedStep */
    const char *why_empty; /* interned, or NULL */
    int pairs;             /* of a serial run and a patched one */
    double serial_seconds, patched_seconds;
    double speedup, low, high; /* the median, least and greatest of the pairs */
    double others_cores;       /* that other processes used; 0 unless that spoilt the timings */
    bool compared_nothing;
    int interruption; /* the signal that ended it, or 0 */
} TuneResult;

/* The profile, with what was measured, is added to `store`. */
bool tune(const TuneOptions *options, Store *store, TuneResult *result, GError **error);
void tune_result_clear(TuneResult *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TuneResult, tune_result_clear)
