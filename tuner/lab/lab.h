/* Builds and runs the program in its workspace, and holds each run to the serial answer. Errors
 * stick in the runner. A fault is a patch's own, and is an interned clause. */
#pragma once

#include "planner/patching.h"
#include "tuner/copy/workspace.h"
#include "tuner/lab/answer.h"
#include "tuner/lab/load.h"
#include "tuner/lab/runner.h"
#include "tuner/lab/switchboard.h"

typedef struct {
    const TuneOptions *options;
    Runner runner;
    Workspace *workspace;
    Switchboard switchboard;
    char **command, **environment;
    char *profile_path;
    Answer *answer;
    int status; /* of the serial program */
    double build_seconds, run_seconds;
    double rebuild_seconds; /* of the latest patch */
    Load load;
} Lab;

typedef enum { RUN_SERIAL, RUN_PATCHED, RUN_TRIAL } RunKind;

typedef struct {
    double seconds, processor_seconds;
    const char *fault;
} LabRun;

/* Builds the serial program, and learns its answer. */
void lab_open(Lab *lab, const TuneOptions *options);
void lab_close(Lab *lab);
bool lab_is_sound(const Lab *lab);
void lab_fail(Lab *lab, const char *format, ...) G_GNUC_PRINTF(2, 3);
void lab_say(const Lab *lab, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The seconds that are not yet spent or needed for the last measurement. */
double lab_spare_seconds(const Lab *lab);
bool lab_can_afford(const Lab *lab, int builds, int runs);

/* Runs the serial program under a command of kremperf, which `words` ends before the program.
 * Returns its messages, interned, or NULL where it ran out of time. */
const char *lab_run_tool(Lab *lab, const char *const *words, double most_seconds);
/* Returns any fault. */
const char *lab_build(Lab *lab, const Plan *plan, const GArray *choices);
LabRun lab_run(Lab *lab, RunKind kind);
