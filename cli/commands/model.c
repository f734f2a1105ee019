/* `kremperf model`: how time depends on the problem size and the cores. */
#include "cli/document.h"
#include "cli/inputs.h"
#include "cli/threads/model_view.h"
#include "cli/threads/sweep.h"

#include <math.h>
#include <stdlib.h>

extern const Command model_command;

typedef struct {
    char **questions;
    char *size_name, *sizes, *cores, *directory;
    gboolean sweeps, wants_json;
} ModelOptions;

static void model_options_clear(ModelOptions *options)
{
    g_strfreev(options->questions);
    g_free(options->size_name);
    g_free(options->sizes);
    g_free(options->cores);
    g_free(options->directory);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ModelOptions, model_options_clear)

/* Leaves 0 for what the text does not set. */
static bool parse_question(const char *text, const char *size_name, ScalingForecast *question,
                           GError **error)
{
    g_auto(GStrv) settings = g_strsplit(text, ",", -1);
    for (char **setting = settings; *setting; setting++) {
        Parameter parameter;
        if (!inputs_parse_parameter("--at", *setting, &parameter, error))
            return false;
        bool is_cores = g_str_equal(parameter.name, "p");
        if (is_cores && !inputs_parse_cores(strchr(*setting, '=') + 1, &question->cores, error))
            return false;
        if (!is_cores && (!g_str_equal(parameter.name, size_name) || parameter.value <= 0))
            return command_misuse(error, "--at takes a positive size and cores, as in %s=1000,p=64",
                                  size_name);
        if (!is_cores)
            question->size = parameter.value;
    }
    return true;
}

static GArray *parse_questions(const ModelOptions *options, GError **error)
{
    g_autoptr(GArray) questions = g_array_new(FALSE, FALSE, sizeof(ScalingForecast));
    for (char **text = options->questions; text && *text; text++) {
        ScalingForecast question = {0};
        if (!parse_question(*text, options->size_name, &question, error))
            return NULL;
        g_array_append_val(questions, question);
    }
    return g_steal_pointer(&questions);
}

static char **sweep(const ModelOptions *options, char **command, GError **error)
{
    g_auto(GStrv) sizes = options->sizes ? g_strsplit(options->sizes, ",", -1) : NULL;
    g_auto(GStrv) counts = g_strsplit(options->cores ? options->cores : "1,2,4,8", ",", -1);
    g_autoptr(GArray) cores = g_array_new(FALSE, FALSE, sizeof(int));
    for (char **text = counts; *text; text++) {
        int count;
        if (!inputs_parse_cores(g_strstrip(*text), &count, error))
            return NULL;
        g_array_append_val(cores, count);
    }
    for (char **size = sizes; size && *size; size++) {
        g_autofree char *setting = g_strconcat(options->size_name, "=", g_strstrip(*size), NULL);
        if (!inputs_parse_parameter("--sizes", setting, &(Parameter){0}, error))
            return NULL;
    }
    const char *directory = options->directory ? options->directory : "kremperf-sweep";
    return sweep_run(&(Sweep){command, options->size_name, sizes, cores, directory}, error);
}

static void add_best(GArray *best, const ScalingModel *model, double size)
{
    for (guint i = 0; i < best->len; i++)
        if (g_array_index(best, ScalingForecast, i).size == size)
            return;
    ScalingForecast forecast = scaling_best(model, size);
    g_array_append_val(best, forecast);
}

/* What a question leaves out is as in the largest run. */
static void answer(const ScalingModel *model, GArray *questions, bool wants_json, GError **error)
{
    const ScalingPoint *largest =
        &g_array_index(model->points, ScalingPoint, model->points->len - 1);
    g_autoptr(GArray) best = g_array_new(FALSE, FALSE, sizeof(ScalingForecast));
    for (guint i = 0; i < questions->len; i++) {
        ScalingForecast *question = &g_array_index(questions, ScalingForecast, i);
        double size = question->size > 0 ? question->size : largest->size;
        int cores = question->cores > 0 ? question->cores : largest->cores;
        if (!scaling_can_predict(model, size, cores, error))
            return;
        *question = scaling_predict(model, size, cores);
        add_best(best, model, size);
    }
    if (questions->len == 0)
        add_best(best, model, largest->size);
    ModelView view = {model, questions, best};
    if (wants_json)
        document_print(model_view_json(&view));
    else
        model_view_print(&view);
}

static int run_model(int argc, char **argv, GError **error)
{
    g_auto(ModelOptions) options = {0};
    const GOptionEntry entries[] = {
        {"at", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.questions,
         "Predict time and efficiency at a size and core count; may be repeated", "n=N,p=P"},
        {"size", 0, 0, G_OPTION_ARG_FILENAME, &options.size_name,
         "Take the problem size from this --param (default n)", "NAME"},
        {"sweep", 0, 0, G_OPTION_ARG_NONE, &options.sweeps,
         "First record PROGRAM at each size {n} and core count {p}", NULL},
        {"sizes", 0, 0, G_OPTION_ARG_FILENAME, &options.sizes, "The sweep's problem sizes",
         "N,N,..."},
        {"cores", 0, 0, G_OPTION_ARG_FILENAME, &options.cores,
         "The sweep's core counts (default 1,2,4,8)", "P,P,..."},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &options.directory,
         "Keep the sweep's profiles here (default kremperf-sweep)", "DIRECTORY"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &options.wants_json, "Print everything as JSON", NULL},
        G_OPTION_ENTRY_NULL,
    };
    if (!command_parse(&model_command, entries, &argc, &argv, error))
        return 0;
    if (argc < 2)
        return command_misuse(error,
                              "give profiles from `record --threads`, or --sweep and a program");
    if (!options.sweeps && (options.sizes || options.cores || options.directory))
        return command_misuse(
            error, "--sizes, --cores and -o go with --sweep; to predict, use --at n=N,p=P");
    if (!options.size_name)
        options.size_name = g_strdup("n");
    g_autoptr(GArray) questions = parse_questions(&options, error);
    if (!questions)
        return 0;
    g_auto(GStrv) paths = options.sweeps ? sweep(&options, argv + 1, error) : g_strdupv(argv + 1);
    g_autoptr(GArray) points =
        paths ? scaling_measure((const char *const *)paths, options.size_name, error) : NULL;
    g_autoptr(ScalingModel) model = points ? scaling_fit(points, error) : NULL;
    if (model)
        answer(model, questions, options.wants_json, error);
    return EXIT_SUCCESS;
}

const Command model_command = {
    .name = "model",
    .arguments = "(FILE... | --sweep -- PROGRAM [ARGUMENT...])",
    .summary = "Fit how time grows with the problem size and falls with the cores",
    .description =
        "Fits a formula in the size n and the cores p to the useful work and to each kind\n"
        "of loss. The profiles come from `kremperf record --threads --param n=SIZE`, or\n"
        "from --sweep, which sets OMP_NUM_THREADS and fills in {n} and {p}.",
    .examples = "kremperf model runs/*.data --at n=1e6,p=64\n"
                "kremperf model --sweep --sizes 100,200,400 --cores 1,2,4 -- ./solver {n} -j {p}\n",
    .run = run_model,
};
