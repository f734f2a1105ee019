/* Splits cores x wall time into useful work and five kinds of loss. */
#pragma once

#include "planner/threads/recording.h"

/* Shares of cores x seconds, which add up to 1. What is not known is NAN. */
typedef struct {
    int cores;
    double seconds;
    double useful;
    double lost[LOSS_COUNT];
    GArray *charges[LOSS_COUNT]; /* of Charge, in the same unit, largest first */
    VirtualRun *run;
} LostCycles;

/* `baseline` may be NULL. Without edges, the split is of the recorded run, whatever `cores` is. */
LostCycles *lost_cycles_new(const ThreadRecording *recording, const ThreadRecording *baseline,
                            int cores);
void lost_cycles_free(LostCycles *cycles);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LostCycles, lost_cycles_free)

/* Its key in JSON, and its name for people. */
const char *loss_key(Loss loss);
const char *loss_name(Loss loss);
