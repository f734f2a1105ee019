/* `kremperf threads`: where a threaded program's cores go, and what more of them would give. */
#include "cli/document.h"
#include "cli/inputs.h"
#include "cli/threads/perfetto.h"
#include "cli/threads/view.h"
#include "planner/lookup.h"
#include "planner/model/machine.h"
#include "planner/threads/growth.h"

#include <math.h>
#include <stdlib.h>

extern const Command threads_command;

typedef struct {
    char *input, *baseline, *cores, *what_if, *perfetto;
    double faster;
    gboolean wants_json;
} ThreadsOptions;

static void threads_options_clear(ThreadsOptions *options)
{
    g_free(options->input);
    g_free(options->baseline);
    g_free(options->cores);
    g_free(options->what_if);
    g_free(options->perfetto);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ThreadsOptions, threads_options_clear)

static bool ask_what_if(ThreadsView *view, GError **error)
{
    if (!view->recording->trace->facts.has_edges)
        return command_fail(error, "--what-if needs a recording made with the preloaded library");
    MachineModel machine = machine_typical();
    Survey *survey = survey_new(view->recording->profile, &machine);
    g_autoptr(GPtrArray) candidates = lookup_candidates(survey, view->what_if.region, false, error);
    g_autoptr(GPtrArray) regions = g_ptr_array_new();
    for (guint i = 0; candidates && i < candidates->len; i++)
        g_ptr_array_extend(regions, ((Candidate *)candidates->pdata[i])->contexts, NULL, NULL);
    survey_free(survey);
    view->what_if.seconds =
        prospects_what_if(view->recording, view->cores, regions, view->what_if.factor);
    return candidates != NULL;
}

static void answer(const ThreadsOptions *options, const ThreadRecording *recording, int cores,
                   GError **error)
{
    g_autoptr(ThreadRecording) baseline = NULL;
    if (options->baseline) {
        baseline = thread_recording_load(options->baseline, error);
        if (!baseline || !growth_check_baseline(recording, baseline, error))
            return;
    }
    g_autoptr(LostCycles) cycles = lost_cycles_new(recording, baseline, cores);
    g_autoptr(Prospects) prospects = prospects_new(recording, cycles);
    ThreadsView view = {
        recording, cores, cycles, prospects, {options->what_if, options->faster, NAN}};
    if (options->what_if && !ask_what_if(&view, error))
        return;
    if (options->wants_json)
        document_print(threads_view_json(&view));
    else
        threads_view_print(&view);
}

static int run_threads(int argc, char **argv, GError **error)
{
    g_auto(ThreadsOptions) options = {.faster = 2};
    const GOptionEntry entries[] = {
        {"input", 'i', 0, G_OPTION_ARG_FILENAME, &options.input,
         "Read this profile (default " DEFAULT_PROFILE_PATH ")", "FILE"},
        {"cores", 0, 0, G_OPTION_ARG_FILENAME, &options.cores,
         "Predict the run on N cores (default: those that it used)", "N"},
        {"baseline", 0, 0, G_OPTION_ARG_FILENAME, &options.baseline,
         "Find communication and contention against this one-thread profile", "FILE"},
        {"what-if", 0, 0, G_OPTION_ARG_FILENAME, &options.what_if,
         "Predict the run with this function or FILE:LINE made faster", "REGION"},
        {"faster", 0, 0, G_OPTION_ARG_DOUBLE, &options.faster,
         "By how much, for --what-if (default 2)", "FACTOR"},
        {"perfetto", 0, 0, G_OPTION_ARG_FILENAME, &options.perfetto,
         "Write the timeline for Perfetto: as recorded, or as predicted on --cores", "FILE"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &options.wants_json, "Print everything as JSON", NULL},
        G_OPTION_ENTRY_NULL,
    };
    int cores = 0;
    if (!command_parse(&threads_command, entries, &argc, &argv, error) ||
        (options.cores && !inputs_parse_cores(options.cores, &cores, error)))
        return 0;
    if (!(options.faster >= 1e-3))
        return command_misuse(error, "--faster takes a positive factor, such as 2");
    const char *path = options.input ? options.input : DEFAULT_PROFILE_PATH;
    g_autoptr(ThreadRecording) recording = thread_recording_load(path, error);
    if (!recording || !thread_recording_require_trace(recording, path, error))
        return 0;
    if (options.perfetto && !perfetto_write(recording, cores, options.perfetto, error))
        return 0;
    answer(&options, recording, cores ? cores : recording->cores, error);
    return EXIT_SUCCESS;
}

const Command threads_command = {
    .name = "threads",
    .summary = "Show why a threaded program does not scale, and predict other core counts",
    .description =
        "Splits cores x wall time into useful work and five kinds of loss, each charged to\n"
        "a region or a lock. It needs a profile from `kremperf record --threads`. One\n"
        "recorded on few cores, even one, predicts the same threads on more.",
    .examples = "kremperf threads\n"
                "kremperf threads --cores 64 --what-if solver.c:120\n"
                "kremperf threads --baseline one-thread.data --json\n"
                "kremperf threads --perfetto timeline.json\n",
    .run = run_threads,
};
