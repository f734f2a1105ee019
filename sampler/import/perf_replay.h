/* Plays a perf.data file into the stream of events that live sources produce. */
#pragma once

#include "sampler/event.h"
#include "sampler/import/perf_survey.h"

bool perf_replay(PerfFile *file, const PerfSurvey *survey, EventSink sink, GError **error);
