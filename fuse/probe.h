/* Settles with hardware breakpoints what samples and replays leave in doubt. It runs one
 * experiment at a time, and never waits for the program. */
#pragma once

#include "fuse/loop_case.h"

enum { PROBE_POLL_MILLISECONDS = 1 };

/* `examiner` must outlive it. */
Prober *prober_new(const Examiner *examiner, const JudgeOptions *options);
void prober_free(Prober *prober);

/* Takes each sample, with its loops, once they have been checked. */
void prober_observe(Prober *prober, const Observation *observation, const ActiveLoop *loops,
                    int loop_count);
/* Takes an instance that ended in doubt. `prober` may be NULL. */
void prober_take_doubt(Prober *prober, LoopCase *loop_case, LoopAnalysis *analysis,
                       const Observation *observation, int frame);
/* Ends an experiment that is over, and starts the next. Returns whether one is running. */
bool prober_work(Prober *prober);

/* A loop's tally with what the probes add; valid until the next call for that loop. */
const Tally *prober_tally(Prober *prober, LoopCase *loop_case);
/* As judge_report(). */
void prober_report(Prober *prober, Profile *profile);
