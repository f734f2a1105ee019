/* A first pass over a recording: which of its events measure time, and at what rate. */
#pragma once

#include "sampler/import/perf_file.h"

typedef struct {
    /* For each event, the time that one unit of its period stands for. It is 0 for the events that
     * do not set the shares: their samples count, and bring their registers, but take no time. */
    GArray *seconds_per_unit;
    const char *event;  /* the name of those that do; lives as long as the file */
    bool measures_time; /* it is a clock or counts cycles */
    bool has_values;    /* some samples have registers that match their address */
    bool is_precise;    /* so do none of those that set the shares */
    bool has_switches;
    uint64_t samples;       /* of all events */
    uint64_t timed_samples; /* of those that set the shares */
    uint64_t lost;
} PerfSurvey;

/* `wanted_event` may be NULL, to take the best. Fails where there is nothing to plan from. */
bool perf_survey_take(PerfFile *file, const char *wanted_event, PerfSurvey *survey, GError **error);
void perf_survey_clear(PerfSurvey *survey);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PerfSurvey, perf_survey_clear)
