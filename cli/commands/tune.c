/* kremperf tune: builds, records, verifies, patches and times, and prints the patch that won. */
#include "cli/duration.h"
#include "cli/inputs.h"
#include "cli/plan/patch.h"
#include "cli/terminal.h"
#include "planner/edits/schedule.h"
#include "planner/lookup.h"
#include "tuner/lab/load.h"
#include "tuner/tuner.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { STATUS_SIGNALLED = 128 };

extern const Command tune_command;

typedef struct {
    char *build, *check, *cores, *time_limit, *output;
    char **trees, **command;
} Arguments;

static void arguments_clear(Arguments *given)
{
    g_free(given->build);
    g_free(given->check);
    g_free(given->cores);
    g_free(given->time_limit);
    g_free(given->output);
    g_strfreev(given->trees);
    g_free(given->command);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arguments, arguments_clear)

static void say(const char *remark)
{
    terminal_note("%s", remark);
}

static bool parse_options(int argc, char **argv, Arguments *given, TuneOptions *options,
                          GError **error)
{
    const GOptionEntry entries[] = {
        {"build", 0, 0, G_OPTION_ARG_FILENAME, &given->build,
         "The shell command that builds the program, with -g and -fopenmp", "COMMAND"},
        {"check", 0, 0, G_OPTION_ARG_FILENAME, &given->check,
         "Judge each run by this command's status; it reads the run's output", "COMMAND"},
        {"cores", 0, 0, G_OPTION_ARG_FILENAME, &given->cores,
         "Tune for N threads (default: all the cores)", "N"},
        {"time-limit", 0, 0, G_OPTION_ARG_FILENAME, &given->time_limit,
         "End within this time, such as 10m, by trying less", "T"},
        {"tree", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given->trees,
         "Copy this directory too, for the build; may be repeated", "DIRECTORY"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &given->output,
         "Write the profile to FILE (" DEFAULT_PROFILE_PATH ")", "FILE"},
        G_OPTION_ENTRY_NULL,
    };
    if (!command_parse(&tune_command, entries, &argc, &argv, error))
        return false;
    if (!given->build || argc < 2)
        return command_misuse(error, "give --build COMMAND, and the program to run");
    given->command = memcpy(g_new0(char *, argc), argv + 1, (argc - 1) * sizeof *argv);
    int present = load_core_count();
    *options = (TuneOptions){given->build,
                             given->check,
                             (const char *const *)given->command,
                             (const char *const *)given->trees,
                             present,
                             INFINITY,
                             say};
    if (given->cores && !inputs_parse_cores(given->cores, &options->cores, error))
        return false;
    if (options->cores < 2 || options->cores > present)
        return command_misuse(error,
                              "tune times real threads, so it needs two cores or more, and "
                              "may use %d here; `kremperf plan --cores N` predicts others",
                              present);
    for (char **tree = given->trees; tree && *tree; tree++)
        if (!g_file_test(*tree, G_FILE_TEST_IS_DIR))
            return command_misuse(error, "--tree takes a directory, and %s is none", *tree);
    return !given->time_limit ||
           duration_parse("--time-limit", given->time_limit, &options->most_seconds, error);
}

static char *word_form(const Tuning *tuning)
{
    GString *text = g_string_new(NULL);
    g_autofree char *schedule = schedule_spell(tuning->schedule);
    if (schedule)
        g_string_append_printf(text, ", with %s", *schedule ? schedule : "equal blocks");
    if (tuning->least_extent)
        g_string_append(text, ", with small entries left serial");
    if (tuning->deepening != 0)
        g_string_append_printf(text, ", with %s tasks",
                               tuning->deepening > 0 ? "smaller" : "larger");
    if (tuning->joins_previous)
        g_string_append(text, ", in the region of the loop before it");
    return g_string_free(text, FALSE);
}

static void report_step(const TriedStep *step)
{
    const Tuning *tuning = &step->tuning;
    g_autofree char *location = lookup_location(&step->site);
    g_autofree char *form = word_form(tuning);
    if (tuning->fault)
        terminal_note("dropped %s: %s", location, tuning->fault);
    else if (tuning->speedup == 0)
        terminal_note("%s %s, which a static build cannot time by itself",
                      step->is_kept ? "kept" : "dropped", location);
    else if (step->is_kept)
        terminal_note("kept %s: %.2fx on %.1f%% of the run%s", location, tuning->speedup,
                      100 * step->coverage, form);
    else
        terminal_note("dropped %s: %.2fx on %.1f%% of the run%s", location, tuning->speedup,
                      100 * step->coverage,
                      tuning->speedup > 1 ? ", too little or less than another step gives" : "");
}

static void report(const TuneResult *result, int cores)
{
    for (int is_kept = 0; is_kept < 2; is_kept++)
        for (guint i = 0; i < result->steps->len; i++)
            if (g_array_index(result->steps, TriedStep, i).is_kept == is_kept)
                report_step(&g_array_index(result->steps, TriedStep, i));
    if (result->others_cores > 0)
        terminal_note("the machine was busy: other processes used %.1f cores, so these times are "
                      "unsure and are not stored; tune again when it is idle",
                      result->others_cores);
    if (result->why_empty) {
        terminal_note("there is no patch: %s", result->why_empty);
        return;
    }
    if (result->compared_nothing)
        terminal_note("the program prints no result that two serial runs share, so only its exit "
                      "status was compared; --check can compare its files");
    g_autofree char *serial = duration_format(result->serial_seconds);
    g_autofree char *patched = duration_format(result->patched_seconds);
    terminal_note(
        "measured speedup on %d cores: %.2fx (%.2f-%.2f over %d pair%s of runs), from %s to %s",
        cores, result->speedup, result->low, result->high, result->pairs,
        result->pairs == 1 ? "" : "s", serial, patched);
}

static int run(int argc, char **argv, GError **error)
{
    g_auto(Arguments) given = {0};
    TuneOptions options = {0};
    if (!parse_options(argc, argv, &given, &options, error))
        return 0;
    g_autoptr(Store) store =
        store_create(given.output ? given.output : DEFAULT_PROFILE_PATH, error);
    g_auto(TuneResult) result = {0};
    if (!store || !tune(&options, store, &result, error))
        return result.interruption ? STATUS_SIGNALLED + result.interruption : 0;
    plan_patch_print_diff(result.diff, result.directory);
    fflush(stdout);
    report(&result, options.cores);
    return store_publish(store, error) ? EXIT_SUCCESS : 0;
}

const Command tune_command = {
    .name = "tune",
    .arguments = "--build COMMAND [--] PROGRAM [ARGUMENT...]",
    .summary = "Build, verify, patch and time, and print the patch that is fastest",
    .description = "Works in a copy of the project, so your files stay as they are. It tries each\n"
                   "step and its alternatives, and drops those that lose, fail to build or change\n"
                   "the exit status or the output. Only the diff goes to standard output.\n",
    .examples =
        "kremperf tune --build 'make CFLAGS=\"-O2 -g -fopenmp\"' -- ./solver in.txt >omp.patch\n"
        "kremperf tune --build 'cmake --build build' --check 'cmp out.ppm good.ppm' build/render\n",
    .runs_program = true,
    .run = run,
};
