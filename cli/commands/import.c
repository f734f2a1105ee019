/* kremperf import: turns a recording of perf's into a profile. */
#include "cli/command.h"
#include "cli/duration.h"
#include "cli/output.h"
#include "cli/terminal.h"
#include "fuse/recording/recorder.h"
#include "planner/model/machine.h"
#include "profile/source.h"
#include "profile/store/store.h"
#include "sampler/import/perf_replay.h"

#include <inttypes.h>
#include <unistd.h>

extern const Command import_command;

typedef struct {
    EventSink recorder;
    const PerfFile *file;
    Progress progress;
} Feed;

static void feed_recorder(void *context, const Event *event)
{
    Feed *feed = context;
    progress_update(&feed->progress, feed->file->position, feed->file->data_end);
    event_deliver(&feed->recorder, event);
}

static Profile *replay(PerfFile *file, const PerfSurvey *survey, GError **error)
{
    Recorder *recorder = recorder_new(&(RecorderOptions){.is_live = false});
    Feed feed = {recorder_sink(recorder), file, progress_start("importing")};
    bool is_read = perf_replay(file, survey, (EventSink){feed_recorder, &feed}, error);
    Profile *profile = is_read ? recorder_take_profile(recorder, 0) : NULL;
    progress_finish(&feed.progress);
    recorder_free(recorder);
    return profile;
}

G_GNUC_PRINTF(2, 3) static void add_note(Profile *profile, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *note = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    profile_add_note(profile, note);
}

/* Without context switches, all that shows of waiting is wall time that no sample stands for. */
static void estimate_waiting(Profile *profile)
{
    const double noise = 0.05;
    double unsampled = profile->run.seconds - profile->root->total.seconds;
    if (unsampled <= noise * profile->run.seconds)
        return;
    profile_add_row(profile, REGION_WAITING, unsampled);
    profile_total(profile);
    add_note(profile, "Time without samples counts as waiting; `perf record --switch-events` tells "
                      "it from time in the kernel or on a busy machine.");
}

static void note_limits(Profile *profile, const PerfFile *file, const PerfSurvey *survey)
{
    if (file->is_cut_short)
        add_note(profile, "%s is truncated, or perf was killed; this is the part that it holds.",
                 file->name);
    if (!survey->measures_time)
        add_note(profile,
                 "Shares are of %s, not of time; record cpu-clock or cycles for true speedups.",
                 survey->event);
    if (survey->timed_samples < survey->samples)
        add_note(profile,
                 "Shares come from the %" PRIu64 " %s samples; those of other events take no time.",
                 survey->timed_samples, survey->event);
    if (!survey->has_values)
        add_note(profile,
                 "%s, so trip counts and aliasing are unknown; use `kremperf record`, or "
                 "`perf record -e cpu-clock --call-graph dwarf`.",
                 survey->is_precise ? "Precise samples give no usable register values"
                                    : "The recording has no register values");
}

static void describe_run(Profile *profile, const PerfFile *file, const PerfSurvey *survey)
{
    RunFacts *run = &profile->run;
    run->event = g_intern_string(survey->event);
    run->host = g_intern_string(file->header.host);
    run->cores = file->header.processors;
    run->samples = survey->samples;
    run->lost = survey->lost;
    run->interrupted = file->is_cut_short;
    run->start_time = file->modified_time - run->seconds;
    if (survey->measures_time && !survey->has_switches)
        estimate_waiting(profile);
    note_limits(profile, file, survey);
    source_collect(profile);
    profile->machine =
        g_strcmp0(run->host, g_get_host_name()) == 0 ? machine_of_host() : machine_typical();
}

static void report(const Profile *profile, const char *path)
{
    g_autofree char *time = duration_format(profile->run.seconds);
    terminal_note("%" PRIu64 " samples over %s, and %" PRIu64 " lost, written to %s",
                  profile->run.samples, time, profile->run.lost, path);
    for (guint index = 0; index < profile->notes->len; index++)
        terminal_note("%s", (const char *)g_ptr_array_index(profile->notes, index));
}

static bool import(const char *input, const char *event, const char *output, GError **error)
{
    g_autoptr(Store) store = store_create(output, error);
    g_autoptr(PerfFile) file = store ? perf_file_open(input, error) : NULL;
    g_auto(PerfSurvey) survey = {0};
    if (!file || !perf_survey_take(file, event, &survey, error))
        return false;
    g_autoptr(Profile) profile = replay(file, &survey, error);
    if (!profile)
        return false;
    describe_run(profile, file, &survey);
    if (!store_append(store, profile, error) || !store_publish(store, error))
        return false;
    report(profile, output);
    return true;
}

static int run(int argc, char **argv, GError **error)
{
    g_autofree char *output = NULL;
    g_autofree char *event = NULL;
    const GOptionEntry options[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
         "Write the profile to FILE (" DEFAULT_PROFILE_PATH ")", "FILE"},
        {"event", 'e', 0, G_OPTION_ARG_STRING, &event,
         "Take shares from this event, instead of a clock or cycles", "NAME"},
        G_OPTION_ENTRY_NULL,
    };
    if (!command_parse(&import_command, options, &argc, &argv, error))
        return 0;
    if (argc != 2)
        return command_misuse(error, "name one perf.data file, or - for standard input");
    if (g_str_equal(argv[1], "-") && isatty(STDIN_FILENO))
        return command_misuse(error,
                              "standard input is a terminal; pipe `perf record -o -` into it");
    const char *path = output ? output : DEFAULT_PROFILE_PATH;
    if (output_check(path, (const char *[]){argv[1], NULL}, error))
        import(argv[1], event, path, error);
    return 0;
}

const Command import_command = {
    .name = "import",
    .arguments = "PERF_DATA",
    .summary = "Make a profile from a recording of perf's",
    .description =
        "Reads the file and pipe forms, compressed or not; - is standard input. The\n"
        "binaries that ran must be at their paths or in perf's build-id cache. Recordings\n"
        "made with --call-graph dwarf have register values, which settle far more loops.\n",
    .examples = "kremperf import perf.data && kremperf plan\n"
                "perf record -e cpu-clock --call-graph dwarf -o - ./program | kremperf import -\n",
    .run = run,
};
