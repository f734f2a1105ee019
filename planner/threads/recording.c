/* Fits the replay to the recording: how many cores the program used, and what a wake-up cost. */
#include "planner/threads/recording.h"

#include <math.h>

static const double brief_share = 0.02;
/* With more waiting for cores than this, the wall time says nothing about wake-ups. */
static const double tolerable_delay = 0.05;

static int count_busy_threads(const Script *script, const VirtualRun *unlimited)
{
    double running = unlimited->seconds - unlimited->seconds_by_demand[0], at_least = 0;
    int demand = script->thread_count;
    for (; demand > 1; demand--) {
        at_least += unlimited->seconds_by_demand[demand];
        if (at_least > brief_share * running)
            return demand;
    }
    /* Threads that hardly overlap are a loss to report, not a serial program. */
    int workers = 0;
    for (int i = 0; i < script->thread_count; i++)
        workers += unlimited->threads[i].work > 0.1 * brief_share * script->work;
    return CLAMP(workers, 1, 2);
}

static void fit(ThreadRecording *recording)
{
    const Script *script = recording->script;
    recording->unlimited = virtual_run(script, &(VirtualMachine){.cores = UNLIMITED_CORES});
    recording->busy_threads = count_busy_threads(script, recording->unlimited);
    recording->cores = MIN(recording->allowed_cores, recording->busy_threads);
    if (recording->busy_threads <= recording->allowed_cores && script->seconds > 0)
        recording->disturbance = script->delay / (recording->cores * script->seconds);
    if (recording->cores == 1 || !recording->trace->facts.has_edges ||
        script->delay > tolerable_delay * script->seconds)
        return;
    recording->friction =
        virtual_fit_friction(script, recording->allowed_cores, script->seconds - script->delay);
    if (recording->friction == 0)
        return;
    virtual_run_free(recording->unlimited);
    recording->unlimited = virtual_run(
        script, &(VirtualMachine){.cores = UNLIMITED_CORES, .friction = recording->friction});
}

ThreadRecording *thread_recording_new(Profile *profile, ThreadTrace *trace)
{
    ThreadRecording *recording = g_new0(ThreadRecording, 1);
    recording->profile = profile;
    recording->trace = trace;
    if (!trace)
        return recording;
    recording->allowed_cores = MAX(1, trace->facts.cores);
    recording->script = script_new(trace, recording->allowed_cores);
    recording->places = places_new(profile, trace);
    fit(recording);
    return recording;
}

ThreadRecording *thread_recording_load(const char *path, GError **error)
{
    g_autoptr(Profile) profile = profile_load(path, NULL, error);
    ThreadTrace *trace;
    if (!profile || !thread_trace_load(path, &trace, error))
        return NULL;
    return thread_recording_new(g_steal_pointer(&profile), trace);
}

void thread_recording_free(ThreadRecording *recording)
{
    if (!recording)
        return;
    virtual_run_free(recording->unlimited);
    places_free(recording->places);
    script_free(recording->script);
    thread_trace_free(recording->trace);
    profile_free(recording->profile);
    g_free(recording);
}

bool thread_recording_require_trace(const ThreadRecording *recording, const char *path,
                                    GError **error)
{
    if (!recording->trace)
        g_set_error(error, STORE_ERROR, STORE_ERROR_NO_RUNS,
                    "%s has no thread timelines; record again with `kremperf record --threads`",
                    path);
    else if (!(recording->unlimited->seconds > 0))
        g_set_error(error, STORE_ERROR, STORE_ERROR_NO_RUNS,
                    "no thread was seen to run in %s; record for longer", path);
    return recording->trace && recording->unlimited->seconds > 0;
}

static void add_slice(GArray *slices, const TraceStep *step, double start, double end,
                      Activity activity)
{
    Slice slice = {start, end, (int)step->thread, (int)step->stretch, activity};
    if (end > start)
        g_array_append_val(slices, slice);
}

static void add_gap(GArray *slices, const TraceStep *before, const TraceStep *step, double end)
{
    if (before->kind == STEP_TIMEOUT || before->kind == STEP_WAIT || before->kind == STEP_BARRIER)
        add_slice(slices, before, before->end, end, activity_of_wait(before->kind, before->flags));
    else if (step->kind == STEP_HOLD)
        add_slice(slices, step, before->end, end, ACTIVITY_LOCK);
}

static void add_recorded_window(GArray *slices, const ThreadTrace *trace, int first, int count)
{
    g_autofree const TraceStep **latest = g_new0(const TraceStep *, trace->threads->len);
    for (int i = first; i < first + count; i++) {
        const TraceStep *step = &g_array_index(trace->steps, TraceStep, i);
        const TraceStep *before = latest[step->thread];
        double start = fmax(step->end - step_length(step), before ? before->end : 0);
        double asleep = fmax(start, step->end - step->sleep);
        if (before)
            add_gap(slices, before, step, start);
        add_slice(slices, step, start, asleep, ACTIVITY_WORK);
        add_slice(slices, step, asleep, step->end, ACTIVITY_SLEEP);
        bool awaits_creation = !before && step->work == 0;
        latest[step->thread] = awaits_creation ? NULL : step;
    }
}

GArray *thread_recording_timeline(const ThreadRecording *recording, int cores)
{
    GArray *slices = g_array_new(FALSE, FALSE, sizeof(Slice));
    if (cores > 0) {
        VirtualMachine machine = {
            .cores = cores, .friction = recording->friction, .slices = slices};
        virtual_seconds(recording->script, &machine);
        return slices;
    }
    int first = 0;
    for (guint i = 0; i < recording->trace->windows->len; i++) {
        int count = g_array_index(recording->trace->windows, Window, i).step_count;
        add_recorded_window(slices, recording->trace, first, count);
        first += count;
    }
    return slices;
}

const char *activity_name(Activity activity)
{
    static const char *const names[] = {"work", "lock", "wait", "sleep"};
    return names[activity];
}
