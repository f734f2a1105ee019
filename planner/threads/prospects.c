/* Each answer is one more replay. */
#include "planner/threads/prospects.h"

#include <math.h>

enum { CRITICAL_REGION_LIMIT = 5 };
static const double notable_share = 0.02;
/* A thread with less of the busiest one's work than this is not one of the workers. */
static const double worker_share = 0.1;

double prospects_what_if(const ThreadRecording *recording, int cores, const GPtrArray *regions,
                         double factor)
{
    g_autofree double *scales = g_new(double, recording->script->stretch_count);
    for (int i = 0; i < recording->script->stretch_count; i++)
        scales[i] = 1 - places_share_inside(recording->places, i, regions) * (1 - 1 / factor);
    VirtualMachine machine = {
        .cores = cores, .friction = recording->friction, .work_scales = scales};
    return virtual_seconds(recording->script, &machine);
}

static void trace_critical_path(Prospects *prospects, const ThreadRecording *recording, int cores)
{
    const VirtualRun *run = recording->unlimited;
    g_autofree double *shares = g_new(double, recording->script->stretch_count);
    for (int i = 0; i < recording->script->stretch_count; i++)
        shares[i] = run->stretches[i].on_critical_path / run->seconds;
    g_autoptr(GArray) charges = places_charge_work(recording->places, shares);
    for (guint i = 0; i < MIN(charges->len, CRITICAL_REGION_LIMIT); i++) {
        const Charge *charge = &g_array_index(charges, Charge, i);
        if (charge->amount < notable_share)
            break;
        CriticalRegion critical = {charge->place, charge->amount, NAN};
        if (charge->place.region) {
            g_autoptr(GPtrArray) regions = g_ptr_array_new();
            g_ptr_array_add(regions, (void *)charge->place.region);
            critical.seconds_if_halved = prospects_what_if(recording, cores, regions, 2);
        }
        g_array_append_val(prospects->critical_path, critical);
    }
}

static void draw_curve(Prospects *prospects, const ThreadRecording *recording)
{
    for (int cores = 1; cores < 2 * MAX(2, recording->busy_threads); cores *= 2) {
        VirtualMachine machine = {.cores = cores, .friction = recording->friction};
        CurvePoint point = {cores, virtual_seconds(recording->script, &machine)};
        g_array_append_val(prospects->curve, point);
    }
}

static double measure_balance(const Script *script, const VirtualRun *run)
{
    double most = 0, sum = 0;
    int workers = 0;
    for (int i = 0; i < script->thread_count; i++)
        most = fmax(most, run->threads[i].work);
    for (int i = 0; i < script->thread_count; i++) {
        if (run->threads[i].work > worker_share * most) {
            sum += run->threads[i].work;
            workers++;
        }
    }
    return workers ? sum / workers / most : NAN;
}

#define NOTE(...) g_ptr_array_add(notes, g_strdup_printf(__VA_ARGS__))

static void add_notes(GPtrArray *notes, const ThreadRecording *recording, const LostCycles *cycles)
{
    const ThreadTrace *trace = recording->trace;
    const Script *script = recording->script;
    if (!trace->facts.has_edges)
        NOTE("The program ran without the preloaded library, as with -p or a static binary. So all "
             "idle time counts as insufficient parallelism, whatever its cause, and nothing can be "
             "predicted. Start a dynamically linked build under `kremperf record --threads`.");
    else if (cycles->cores > recording->busy_threads)
        NOTE("The program keeps %d %s busy, so further cores stand idle. Record it with %d threads "
             "to see what they would do; one core is enough for that.",
             recording->busy_threads, recording->busy_threads == 1 ? "thread" : "threads",
             cycles->cores);
    if (isnan(cycles->lost[LOSS_CONTENTION]))
        NOTE("Stalls on memory count as useful work. To tell them apart, pass a one-thread profile "
             "to `kremperf threads --baseline`.");
    if (script->spinning > notable_share * script->work)
        NOTE(
            "%.2g s went in the program's own spin loops. That counts as synchronization, but what "
            "they waited for is not known, so times on other cores are unreliable.",
            script->spinning);
    if (trace->facts.has_edges && recording->disturbance > notable_share)
        NOTE(
            "Threads were ready but had no core for %.0f%% of the recording, as on a busy machine. "
            "That time is left out.",
            100 * recording->disturbance);
    if (trace->facts.dropped > 0)
        NOTE("%" G_GUINT64_FORMAT
             " events came too fast to record, so some work and waits are missing.",
             trace->facts.dropped);
    if (trace->windows->len > 1)
        NOTE("The run was long, so %u windows of it stand for the whole.", trace->windows->len);
}

Prospects *prospects_new(const ThreadRecording *recording, const LostCycles *cycles)
{
    Prospects *prospects = g_new(Prospects, 1);
    *prospects = (Prospects){
        .unlimited_seconds = NAN,
        .curve = g_array_new(FALSE, FALSE, sizeof(CurvePoint)),
        .critical_path = g_array_new(FALSE, FALSE, sizeof(CriticalRegion)),
        .balance = measure_balance(recording->script, cycles->run),
        .notes = g_ptr_array_new_with_free_func(g_free),
    };
    if (recording->trace->facts.has_edges) {
        prospects->unlimited_seconds = recording->unlimited->seconds;
        draw_curve(prospects, recording);
        trace_critical_path(prospects, recording, cycles->cores);
    }
    add_notes(prospects->notes, recording, cycles);
    return prospects;
}

void prospects_free(Prospects *prospects)
{
    if (!prospects)
        return;
    g_array_unref(prospects->curve);
    g_array_unref(prospects->critical_path);
    g_ptr_array_unref(prospects->notes);
    g_free(prospects);
}
