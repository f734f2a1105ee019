/* The feeding side of the recorder: follows processes, keeps their time, unwinds their samples. */
#include "fuse/recording/recorder.h"

#include "fuse/recording/tree_worker.h"
#include "fuse/source/runtime_library.h"
#include "sampler/process_scan.h"
#include "sampler/sidestep.h"
#include "sampler/unwind/unwind.h"
#include "trace/tracer.h"

enum {
    /* As the worker falls behind, samples first go without their values, and then are lost. */
    VALUES_BACKLOG_BYTES = 24 << 20,
    BACKLOG_LIMIT_BYTES = 40 << 20,
    REPLAY_BACKLOG_BYTES = 2 << 20, /* a recording can wait for the worker */
};

typedef struct {
    RunClock *clock;
    GArray *region_ids; /* by node, for the profile last taken */
    /* The one with most samples, by Boyer and Moore's majority vote. */
    const char *executable;
    uint64_t executable_lead;
    bool has_samples; /* since that profile */
} RecordedGroup;

struct Recorder {
    RecorderOptions options;
    uint64_t live_end_ns; /* 0 until processes may no longer be read */
    ProcessTable *processes;
    GHashTable *groups;    /* number -> Group */
    GHashTable *rescanned; /* the set of pids whose mappings were read since records were lost */
    bool has_lost_records;
    int processors;
    TreeWorker *worker;
    Sidestep sidestep;
    BpfFilter *filter;
    GArray *frames; /* of the sample in hand */
};

static void group_free(void *data)
{
    RecordedGroup *group = data;
    run_clock_free(group->clock);
    g_array_unref(group->region_ids);
    g_free(group);
}

Recorder *recorder_new(const RecorderOptions *options)
{
    Recorder *recorder = g_new0(Recorder, 1);
    recorder->options = *options;
    recorder->processors = (int)g_get_num_processors();
    recorder->processes = process_table_new(options->is_live, options->opener);
    recorder->groups = g_hash_table_new_full(NULL, NULL, NULL, group_free);
    recorder->rescanned = g_hash_table_new(NULL, NULL);
    recorder->worker = tree_worker_new(options);
    if (options->steps_aside)
        recorder->sidestep = sidestep_new();
    recorder->frames = g_array_new(false, false, sizeof(UnwoundFrame));
    return recorder;
}

void recorder_free(Recorder *recorder)
{
    if (!recorder)
        return;
    tree_worker_free(recorder->worker);
    process_table_free(recorder->processes);
    g_hash_table_unref(recorder->groups);
    g_hash_table_unref(recorder->rescanned);
    g_array_unref(recorder->frames);
    g_free(recorder);
}

static RecordedGroup *group_at(Recorder *recorder, int number)
{
    RecordedGroup *group = g_hash_table_lookup(recorder->groups, GINT_TO_POINTER(number));
    if (!group) {
        group = g_new0(RecordedGroup, 1);
        group->clock = run_clock_new();
        group->region_ids = g_array_new(false, true, sizeof(guint));
        g_hash_table_insert(recorder->groups, GINT_TO_POINTER(number), group);
    }
    return group;
}

/* NULL for a process that has no group yet. */
static RunClock *clock_of(Recorder *recorder, const Process *process)
{
    if (!recorder->options.group_of)
        return group_at(recorder, 0)->clock;
    return process && process->group != NO_GROUP ? group_at(recorder, process->group)->clock : NULL;
}

static bool is_live(const Recorder *recorder)
{
    return recorder->options.is_live && recorder->live_end_ns == 0;
}

static void apply_to_processes(void *context, const Event *event)
{
    process_table_apply(context, event);
}

/* The records that a full ring dropped may have included mappings. */
static void recover_mappings(Recorder *recorder, const Process *process, uint64_t ip)
{
    if (recorder->has_lost_records && is_live(recorder) &&
        !address_space_find(process->space, ip) &&
        g_hash_table_add(recorder->rescanned, GINT_TO_POINTER(process->pid)))
        process_announce_mappings(process->pid,
                                  &(EventSink){apply_to_processes, recorder->processes}, NULL);
}

static bool unwind(Recorder *recorder, Process *process, const Event *event)
{
    recover_mappings(recorder, process, event->sample.ip);
    UnwindTarget target = {process->space, process->history, is_live(recorder) ? event->tid : 0};
    bool is_whole = unwind_sample(&target, &event->sample, recorder->frames);
    if (recorder->filter)
        bpf_filter_learn(recorder->filter, event, process->space, recorder->frames);
    for (guint i = 0; i < recorder->frames->len && !process->jit_map; i++) {
        if (!g_array_index(recorder->frames, UnwoundFrame, i).image)
            process->jit_map = jit_map_new(process->pid, recorder->options.is_live);
    }
    return is_whole;
}

static void vote_for_executable(RecordedGroup *group, const char *executable)
{
    if (group->executable_lead == 0)
        group->executable = executable;
    if (group->executable == executable)
        group->executable_lead++;
    else
        group->executable_lead--;
}

static void step_aside(Recorder *recorder, int cpu)
{
    sidestep_avoid(&recorder->sidestep, cpu, tree_worker_thread_id(recorder->worker));
}

static void record_sample(Recorder *recorder, Process *process, const Event *event)
{
    RecordedGroup *group = group_at(recorder, process->group);
    vote_for_executable(group, process->executable);
    size_t backlog = tree_worker_backlog(recorder->worker);
    if (!recorder->options.is_live && backlog > REPLAY_BACKLOG_BYTES)
        tree_worker_await_backlog(recorder->worker, REPLAY_BACKLOG_BYTES / 2);
    if (backlog > BACKLOG_LIMIT_BYTES) {
        run_clock_observe(group->clock,
                          &(Event){.kind = EVENT_LOST, .lost = 1 + event->sample.repeats});
        return;
    }
    bool is_whole = unwind(recorder, process, event);
    const Image *image = g_array_index(recorder->frames, UnwoundFrame, 0).image;
    bool is_spinning = image && runtime_library_kind(image->path) == RUNTIME_OPENMP;
    run_clock_set_spinning(group->clock, event->tid, is_spinning);

    bool with_values = !event->sample.is_precise && backlog <= VALUES_BACKLOG_BYTES;
    QueuedSample *sample = queued_sample_new(event, process, recorder->frames, with_values);
    sample->is_whole = is_whole;
    int working = run_clock_working_threads(group->clock);
    sample->has_company = working > 1;
    sample->observation.is_crowded = MAX(working, 1) >= recorder->processors;
    sample->may_have_company = working == 0 && !is_spinning && process_note_sample(process, event);
    if (is_live(recorder))
        step_aside(recorder, sample->has_company ? NO_CPU : event->cpu);
    tree_worker_submit(recorder->worker, sample);
}

/* An exec ends every thread of the old program, whose group may not be the new one's. */
static void leave_group(Recorder *recorder, const Process *process, const Event *event)
{
    RunClock *clock = clock_of(recorder, process);
    Event exit = {.kind = EVENT_EXIT, .pid = event->pid, .time_ns = event->time_ns};
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, process->threads);
    for (void *tid; clock && g_hash_table_iter_next(&threads, &tid, NULL);) {
        exit.tid = GPOINTER_TO_INT(tid);
        if (exit.tid != event->tid || recorder->options.group_of)
            run_clock_observe(clock, &exit);
    }
}

static void assign_group(const Recorder *recorder, Process *process)
{
    const RecorderOptions *options = &recorder->options;
    if (process->group == NO_GROUP)
        process->group = options->group_of ? options->group_of(options->context, process->pid,
                                                               process->executable)
                                           : 0;
}

static void feed(void *context, const Event *event)
{
    Recorder *recorder = context;
    Process *before = process_table_find(recorder->processes, event->pid);
    if (event->kind == EVENT_NAME && event->name.is_exec && before) {
        leave_group(recorder, before, event);
        before = NULL;
    }
    RunClock *clock = clock_of(recorder, before);
    Process *process = process_table_apply(recorder->processes, event);
    if (event->kind == EVENT_SAMPLE) {
        assign_group(recorder, process);
        group_at(recorder, process->group)->has_samples = true;
        clock = clock_of(recorder, process);
    } else if (event->kind == EVENT_LOST) {
        recorder->has_lost_records = true;
        g_hash_table_remove_all(recorder->rescanned);
    }
    if (clock)
        run_clock_observe(clock, event);
    if (event->kind == EVENT_SAMPLE && !event->sample.in_kernel)
        record_sample(recorder, process, event);
}

EventSink recorder_sink(Recorder *recorder)
{
    return (EventSink){feed, recorder};
}

bool recorder_ignores(pid_t pid)
{
    return snapshot_is_copy(pid);
}

void recorder_teach(Recorder *recorder, BpfFilter *filter)
{
    recorder->filter = filter;
}

void recorder_meet(Recorder *recorder, pid_t pid)
{
    tree_worker_meet(recorder->worker, pid);
}

void recorder_end_live(Recorder *recorder)
{
    recorder->live_end_ns = event_clock_ns();
    tree_worker_end_live(recorder->worker);
    step_aside(recorder, NO_CPU);
}

guint recorder_process_count(const Recorder *recorder)
{
    return process_table_count(recorder->processes);
}

bool recorder_has_samples(const Recorder *recorder, int number)
{
    const RecordedGroup *group = g_hash_table_lookup(recorder->groups, GINT_TO_POINTER(number));
    return group && group->has_samples;
}

Profile *recorder_take_profile(Recorder *recorder, int number)
{
    RecordedGroup *group = group_at(recorder, number);
    uint64_t end_ns = is_live(recorder) ? event_clock_ns() : recorder->live_end_ns;
    RunTimes times = run_clock_take(group->clock, recorder->options.is_live ? end_ns : 0);
    times.run.executable = group->executable;
    group->has_samples = false;
    return tree_worker_take(recorder->worker, number, &times, group->region_ids);
}

guint recorder_region_of(Recorder *recorder, int group, int node)
{
    const GArray *ids = group_at(recorder, group)->region_ids;
    return (guint)node < ids->len ? g_array_index(ids, guint, node) : 0;
}

void recorder_drop_group(Recorder *recorder, int group)
{
    g_hash_table_remove(recorder->groups, GINT_TO_POINTER(group));
    tree_worker_drop(recorder->worker, group);
}
