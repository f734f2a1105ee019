/* Keeps enough of the samples to give a trace's stretches their regions and their names. */
#pragma once

#include "fuse/recording/recorder.h"
#include "fuse/threads/lanes.h"

typedef struct SampleLog SampleLog;

SampleLog *sample_log_new(void);
void sample_log_free(SampleLog *log);
void sample_log_add(SampleLog *log, const PlacedSample *sample);

/* Fills the stretches and their costs, once the trace has its steps and the recorder has made its
 * profile. */
void sample_log_finish(SampleLog *log, const Lanes *lanes, Recorder *recorder, ThreadTrace *trace);
