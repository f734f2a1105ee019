/* The categories are those of Crovella and LeBlanc, "Parallel performance prediction using lost
 * cycles analysis" (1994). */
#include "planner/threads/lost_cycles.h"

#include "planner/threads/growth.h"

#include <math.h>

static void charge_idle_cores(LostCycles *cycles, const ThreadRecording *recording)
{
    const VirtualRun *run = cycles->run;
    double total = cycles->cores * run->seconds;
    g_autofree double *shares = g_new(double, recording->script->stretch_count);
    cycles->seconds = run->seconds;
    cycles->useful = fmax(0, run->work / total);
    for (Loss loss = 0; loss <= LOSS_SYNCHRONIZATION; loss++) {
        cycles->lost[loss] = fmax(0, run->lost[loss] / total);
        for (int i = 0; i < recording->script->stretch_count; i++)
            shares[i] = run->stretches[i].lost[loss] / total;
        cycles->charges[loss] = loss == LOSS_SYNCHRONIZATION
                                    ? places_charge_calls(recording->places, shares)
                                    : places_charge_work(recording->places, shares);
    }
    Charge asleep = {.place.kind = AT_OUTSIDE, .amount = run->asleep / total};
    g_array_append_val(cycles->charges[LOSS_INSUFFICIENT], asleep);
    places_sort_charges(cycles->charges[LOSS_INSUFFICIENT]);
}

/* Clocks show how much the cores were idle, but not why. */
static void count_idle_cores(LostCycles *cycles, const Script *script)
{
    double total = fmax(cycles->cores * script->seconds, script->work + script->spinning);
    cycles->seconds = script->seconds;
    cycles->useful = script->work / total;
    cycles->lost[LOSS_INSUFFICIENT] = fmax(0, 1 - (script->work + script->spinning) / total);
    if (script->spinning > 0)
        cycles->lost[LOSS_SYNCHRONIZATION] = script->spinning / total;
}

static void charge_growth(LostCycles *cycles, Loss loss, double share, GArray *charges)
{
    cycles->lost[loss] = share * cycles->useful;
    cycles->charges[loss] = charges;
    for (guint i = 0; i < charges->len; i++)
        g_array_index(charges, Charge, i).amount *= cycles->useful;
}

LostCycles *lost_cycles_new(const ThreadRecording *recording, const ThreadRecording *baseline,
                            int cores)
{
    bool has_edges = recording->trace->facts.has_edges;
    LostCycles *cycles = g_new0(LostCycles, 1);
    cycles->cores = has_edges ? cores : recording->cores;
    cycles->run =
        virtual_run(recording->script,
                    &(VirtualMachine){.cores = cycles->cores, .friction = recording->friction});
    for (Loss loss = 0; loss < LOSS_COUNT; loss++)
        cycles->lost[loss] = NAN;
    if (has_edges)
        charge_idle_cores(cycles, recording);
    else
        count_idle_cores(cycles, recording->script);
    if (baseline) {
        Growth growth = growth_measure(recording, baseline);
        charge_growth(cycles, LOSS_COMMUNICATION, growth.communication, growth.communicating);
        charge_growth(cycles, LOSS_CONTENTION, growth.contention, growth.contending);
        cycles->useful -= cycles->lost[LOSS_COMMUNICATION] + cycles->lost[LOSS_CONTENTION];
    }
    for (Loss loss = 0; loss < LOSS_COUNT; loss++)
        if (!cycles->charges[loss])
            cycles->charges[loss] = g_array_new(FALSE, FALSE, sizeof(Charge));
    return cycles;
}

void lost_cycles_free(LostCycles *cycles)
{
    if (!cycles)
        return;
    for (Loss loss = 0; loss < LOSS_COUNT; loss++)
        g_array_unref(cycles->charges[loss]);
    virtual_run_free(cycles->run);
    g_free(cycles);
}

const char *loss_key(Loss loss)
{
    static const char *const keys[] = {"load_imbalance", "insufficient_parallelism",
                                       "synchronization", "communication", "contention"};
    return keys[loss];
}

const char *loss_name(Loss loss)
{
    static const char *const names[] = {"load imbalance", "insufficient parallelism",
                                        "synchronization", "communication", "contention"};
    return names[loss];
}
