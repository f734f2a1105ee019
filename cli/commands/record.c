/* kremperf record: samples a program and writes its profile. */
#include "cli/command.h"
#include "cli/duration.h"
#include "cli/inputs.h"
#include "cli/output.h"
#include "cli/terminal.h"
#include "fuse/recording/recorder.h"
#include "fuse/threads/thread_recorder.h"
#include "planner/model/machine.h"
#include "profile/source.h"
#include "profile/store/store.h"
#include "sampler/crash_guard.h"
#include "sampler/perf/perf_source.h"
#include "sampler/perf/ring_set.h"
#include "sampler/program_check.h"
#include "sampler/subject.h"

#include <inttypes.h>
#include <math.h>
#include <sched.h>
#include <string.h>

enum { STATUS_OWN_FAILURE = 125, NOT_GIVEN = G_MININT, FEW_SAMPLES = 20 };

extern const Command record_command;

typedef struct {
    char *output;
    char *duration;
    char *sampler_name;
    SamplerKind sampler;
    char *event_name;
    SampledEvent event;
    int frequency, pid, probe_budget;
    double seconds; /* INFINITY without --duration */
    char **command; /* NULL with --pid */
    char **parameters;
    gboolean with_threads;
} RecordOptions;

typedef struct {
    const RecordOptions *options;
    Subject *subject;
    char *path;
    Store *store;
    Recorder *recorder;
    ThreadRecorder *threads; /* NULL without --threads */
    PerfSource *source;
    int cores;
    Progress progress;
} Recording;

static void record_options_clear(RecordOptions *options)
{
    g_free(options->output);
    g_free(options->duration);
    g_free(options->sampler_name);
    g_free(options->event_name);
    g_strfreev(options->command);
    g_strfreev(options->parameters);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RecordOptions, record_options_clear)

static void recording_clear(Recording *recording)
{
    perf_source_close(recording->source);
    recorder_free(recording->recorder);
    thread_recorder_free(recording->threads);
    store_close(recording->store);
    g_free(recording->path);
    crash_guard_set(NULL, 0);
    subject_free(recording->subject);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Recording, recording_clear)

static bool check_options(RecordOptions *options, GError **error)
{
    bool has_pid = options->pid != NOT_GIVEN;
    if (has_pid == (options->command != NULL))
        return command_misuse(error, "give either a program to run or -p PID");
    if (has_pid && options->pid <= 0)
        return command_misuse(error, "-p takes the id of a running process");
    if (options->frequency != NOT_GIVEN && options->frequency <= 0)
        return command_misuse(error, "-F takes a positive number of samples a second");
    if (options->probe_budget != NOT_GIVEN && options->probe_budget < 0)
        return command_misuse(error, "--probe-budget takes a number of snapshots, or 0 for none");
    if (options->sampler_name &&
        !sampler_kind_parse(options->sampler_name, &options->sampler, error))
        return false;
    if (options->event_name && !sampled_event_parse(options->event_name, &options->event, error))
        return false;
    for (char **text = options->parameters; text && *text; text++)
        if (!inputs_parse_parameter("--param", *text, &(Parameter){0}, error))
            return false;
    return !options->duration ||
           duration_parse("--duration", options->duration, &options->seconds, error);
}

static bool parse_options(int argc, char **argv, RecordOptions *options, GError **error)
{
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &options->output,
         "Write the profile to FILE (kremperf.data); %p is the pid, %h the host", "FILE"},
        {"pid", 'p', 0, G_OPTION_ARG_INT, &options->pid,
         "Record a running process, until it ends or Ctrl-C", "PID"},
        {"duration", 0, 0, G_OPTION_ARG_STRING, &options->duration,
         "Stop recording after a time, such as 30s; the program runs on", "T"},
        {"frequency", 'F', 0, G_OPTION_ARG_INT, &options->frequency,
         "Sample at a fixed rate, instead of starting fast and slowing down", "HZ"},
        {"probe-budget", 0, 0, G_OPTION_ARG_INT, &options->probe_budget,
         "Take up to N snapshots to trace unsettled loops; 0 only samples", "N"},
        {"sampler", 0, 0, G_OPTION_ARG_STRING, &options->sampler_name,
         "perf (default), or bpf to unwind and count in the kernel, as root", "KIND"},
        {"event", 'e', 0, G_OPTION_ARG_STRING, &options->event_name,
         "cycles (default where they work), or cpu-clock to use no counters", "NAME"},
        {"threads", 0, 0, G_OPTION_ARG_NONE, &options->with_threads,
         "Also record how threads wait for each other, for `kremperf threads`", NULL},
        {"param", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->parameters,
         "Note the problem size, as in n=1000, for `kremperf model`", "NAME=NUMBER"},
        G_OPTION_ENTRY_NULL,
    };
    if (!command_parse(&record_command, entries, &argc, &argv, error))
        return false;
    options->command = argc > 1 ? g_strdupv(argv + 1) : NULL;
    return check_options(options, error);
}

static int allowed_cores(pid_t pid)
{
    cpu_set_t cores;
    return sched_getaffinity(pid, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 0;
}

static Subject *open_subject(const RecordOptions *options, const ThreadRecorder *threads,
                             GError **error)
{
    if (!options->command)
        return subject_attach(options->pid, error);
    g_auto(GStrv) environment = threads ? thread_recorder_environment(threads) : NULL;
    return program_check(options->command[0], error)
               ? subject_fork(options->command, environment, error)
               : NULL;
}

static void add_to_threads(void *context, const PlacedSample *sample)
{
    thread_recorder_add_sample(((Recording *)context)->threads, sample);
}

static void show_progress(void *context, guint done, guint total)
{
    progress_update(&((Recording *)context)->progress, done, total);
}

/* Everything that can fail before the program runs. */
static bool prepare(Recording *recording, GError **error)
{
    const RecordOptions *options = recording->options;
    if (options->with_threads &&
        !(recording->threads = thread_recorder_new(options->command != NULL, error)))
        return false;
    recording->subject = open_subject(options, recording->threads, error);
    if (!recording->subject)
        return false;
    crash_guard_set(recording->subject, STATUS_OWN_FAILURE);
    pid_t pid = subject_pid(recording->subject);
    recording->cores = allowed_cores(pid);
    recording->path =
        output_path_expand(options->output ? options->output : DEFAULT_PROFILE_PATH, pid);
    g_autofree char *program = options->command ? g_find_program_in_path(*options->command) : NULL;
    if (!output_check(recording->path, (const char *[]){program, NULL}, error) ||
        !(recording->store = store_create(recording->path, error)))
        return false;
    /* Snapshots would distort the threads' times. -1 leaves the budget to the collector. */
    int least_budget = options->with_threads ? 0 : -1;
    recording->recorder = recorder_new(&(RecorderOptions){
        .collector = {.probe_budget = MAX(options->probe_budget, least_budget)},
        .is_live = true,
        .holds_back = options->with_threads && options->probe_budget <= 0,
        .steps_aside = true,
        .on_placed = recording->threads ? add_to_threads : NULL,
        .on_catching_up = show_progress,
        .context = recording,
    });
    PerfSourceOptions sampling = {.pid = pid,
                                  .from_exec = options->command != NULL,
                                  .frequency = MAX(options->frequency, 0),
                                  .is_gentle = options->with_threads,
                                  .sampler = options->sampler,
                                  .event = options->event,
                                  .is_ignored = recorder_ignores};
    recording->source = perf_source_open(&sampling, recorder_sink(recording->recorder), error);
    if (recording->source)
        recorder_teach(recording->recorder, perf_source_filter(recording->source));
    if (recording->source && recording->threads)
        thread_recorder_start(recording->threads, pid);
    return recording->source != NULL;
}

static void sample(Recording *recording)
{
    struct pollfd watched[SUBJECT_WATCH_COUNT];
    subject_watch(recording->subject, watched);
    uint64_t start_ns = event_clock_ns();
    if (recording->options->command)
        recorder_meet(recording->recorder, subject_pid(recording->subject));
    bool goes_on = true;
    while (goes_on && (double)(event_clock_ns() - start_ns) * 1e-9 < recording->options->seconds) {
        perf_source_poll(recording->source, watched, SUBJECT_WATCH_COUNT);
        goes_on = subject_attend(recording->subject);
    }
    recorder_end_live(recording->recorder);
    if (recording->threads)
        thread_recorder_stop(recording->threads);
    perf_source_stop(recording->source);
    EventSink sink = recorder_sink(recording->recorder);
    event_deliver(&sink, &(Event){.kind = EVENT_USAGE,
                                  .pid = subject_pid(recording->subject),
                                  .usage = subject_usage(recording->subject)});
}

static Profile *finish_profile(Recording *recording)
{
    recording->progress = progress_start("analysing");
    Profile *profile = recorder_take_profile(recording->recorder, 0);
    progress_finish(&recording->progress);
    profile->run.event = g_intern_string(perf_source_event_name(recording->source));
    profile->run.host = g_intern_string(g_get_host_name());
    profile->run.cores = recording->cores;
    profile->run.interrupted =
        subject_was_interrupted(recording->subject) || !subject_has_ended(recording->subject);
    Parameter parameter;
    for (char **text = recording->options->parameters; text && *text; text++)
        if (inputs_parse_parameter("--param", *text, &parameter, NULL))
            profile_add_parameter(profile, parameter.name, parameter.value);
    source_collect(profile);
    profile->machine = machine_of_host();
    return profile;
}

static void report(const Recording *recording, const Profile *profile)
{
    const RunFacts *run = &profile->run;
    g_autofree char *time = duration_format(run->seconds);
    terminal_note("%" PRIu64 " %s samples over %s, written to %s", run->samples, run->event, time,
                  recording->path);
    if (run->lost > 0)
        terminal_note("%" PRIu64
                      " records (%.1f%%) were lost, since kremperf fell behind; try a lower -F%s",
                      run->lost, 100.0 * (double)run->lost / (double)(run->lost + run->samples),
                      ring_set_may_be_held_small() ? ", or a higher `ulimit -l`" : "");
    /* A lost record may have been a process's end. */
    if (!run->interrupted && run->lost == 0 && recorder_process_count(recording->recorder) > 0 &&
        recording->options->command)
        terminal_note("%s left processes running, which are no longer recorded; keep them in the "
                      "foreground, or attach to one with -p",
                      *recording->options->command);
    else if (run->samples < FEW_SAMPLES)
        terminal_note("that is too few to plan from; give the program more work");
    for (guint i = 0; i < profile->notes->len; i++)
        terminal_note("%s", (const char *)profile->notes->pdata[i]);
}

static bool save(Recording *recording, GError **error)
{
    g_autoptr(Profile) profile = finish_profile(recording);
    g_autoptr(ThreadTrace) trace =
        recording->threads ? thread_recorder_take_trace(recording->threads, recording->recorder)
                           : NULL;
    if (!store_append(recording->store, profile, error) ||
        (trace && !thread_trace_write(recording->store, trace, error)) ||
        !store_publish(recording->store, error))
        return false;
    report(recording, profile);
    return true;
}

static int run(int argc, char **argv, GError **error)
{
    g_auto(RecordOptions) options = {
        .frequency = NOT_GIVEN, .pid = NOT_GIVEN, .probe_budget = NOT_GIVEN, .seconds = INFINITY};
    g_auto(Recording) recording = {.options = &options};
    if (!parse_options(argc, argv, &options, error) || !prepare(&recording, error))
        return 0;
    if (!subject_release(recording.subject, error))
        return subject_status(recording.subject);
    sample(&recording);
    bool is_saved = save(&recording, error);

    /* After --duration the program runs on, with no event left on it. */
    g_clear_pointer(&recording.source, perf_source_close);
    g_clear_pointer(&recording.recorder, recorder_free);
    subject_await(recording.subject);
    return is_saved ? subject_status(recording.subject) : 0;
}

const Command record_command = {
    .name = "record",
    .arguments = "(-p PID | [--] PROGRAM [ARGUMENT...])",
    .summary = "Run a program and record where it could be parallel",
    .description =
        "Samples the program, its threads and its children. It needs no privileges and no\n"
        "special build; -g gives source lines. The exit status is the program's, or 125\n"
        "if kremperf itself fails. Ctrl-C keeps what was gathered.\n",
    .examples = "kremperf record ./program input.txt\n"
                "kremperf record -p 1234 --duration 30s\n"
                "kremperf record --threads --param n=4096 ./solver 4096\n"
                "mpirun kremperf record -o rank.%h.%p.data ./solver\n",
    .runs_program = true,
    .failure_status = STATUS_OWN_FAILURE,
    .run = run,
};
