/* kremperf agent: profiles a process, a cgroup or the machine without end. */
#include "agent/agent.h"
#include "agent/cgroup.h"
#include "agent/metrics/server.h"
#include "cli/command.h"
#include "cli/duration.h"
#include "cli/output.h"
#include "cli/terminal.h"

#include <math.h>
#include <unistd.h>

enum { NOT_GIVEN = G_MININT, MEGABYTE_BITS = 20, DAY_SECONDS = 24 * 3600 };
#define ANALYSIS_OPTION "as-analysis-process"

extern const Command agent_command;

typedef struct {
    int pid, frequency, store_megabytes, memory_megabytes, region_limit;
    double budget_percent;
    gboolean all, probes, no_counters, is_analysis;
    char *cgroup, *output, *listen, *sampler, *window, *keep, *duration, *time_limit;
} Arguments;

static void arguments_clear(Arguments *given)
{
    char *texts[] = {given->cgroup, given->output, given->listen,   given->sampler,
                     given->window, given->keep,   given->duration, given->time_limit};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arguments, arguments_clear)

static bool parse_arguments(int argc, char **argv, Arguments *given, GError **error)
{
    const GOptionEntry entries[] = {
        {"pid", 'p', 0, G_OPTION_ARG_INT, &given->pid,
         "Watch a process and its children, until it ends", "PID"},
        {"cgroup", 0, 0, G_OPTION_ARG_FILENAME, &given->cgroup, "Watch a cgroup and those below it",
         "PATH"},
        {"all", 0, 0, G_OPTION_ARG_NONE, &given->all, "Watch the whole machine", NULL},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &given->output,
         "Add the windows to FILE (kremperf.data); %p is the pid, %h the host", "FILE"},
        {"listen", 0, 0, G_OPTION_ARG_STRING, &given->listen,
         "Serve /metrics and /debug/pprof/profile; a bare port is on loopback", "ADDR:PORT"},
        {"frequency", 'F', 0, G_OPTION_ARG_INT, &given->frequency, "Sample at most this often (19)",
         "HZ"},
        {"budget", 0, 0, G_OPTION_ARG_DOUBLE, &given->budget_percent,
         "Slow down to use at most this much of one core (0.1)", "PERCENT"},
        {"sampler", 0, 0, G_OPTION_ARG_STRING, &given->sampler,
         "bpf or perf (default: bpf where it is allowed)", "KIND"},
        {"no-counters", 0, 0, G_OPTION_ARG_NONE, &given->no_counters,
         "Leave the hardware counters alone", NULL},
        {"probe", 0, 0, G_OPTION_ARG_NONE, &given->probes,
         "Take snapshots, to trace the loops that samples leave unsettled", NULL},
        {"window", 0, 0, G_OPTION_ARG_STRING, &given->window, "Write a window this often (8s)",
         "T"},
        {"keep", 0, 0, G_OPTION_ARG_STRING, &given->keep, "Drop windows older than this (14d)",
         "T"},
        {"max-size", 0, 0, G_OPTION_ARG_INT, &given->store_megabytes,
         "Drop the oldest windows to keep the file within this (256)", "MB"},
        {"max-regions", 0, 0, G_OPTION_ARG_INT, &given->region_limit,
         "Export series for at most N regions (1000)", "N"},
        {"memory-limit", 0, 0, G_OPTION_ARG_INT, &given->memory_megabytes,
         "Restart an analysis that needs more memory than this (512)", "MB"},
        {"time-limit", 0, 0, G_OPTION_ARG_STRING, &given->time_limit,
         "Restart an analysis that is this late with a window (30s)", "T"},
        {"duration", 0, 0, G_OPTION_ARG_STRING, &given->duration, "Stop after a time", "T"},
        {ANALYSIS_OPTION, 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &given->is_analysis, "",
         NULL},
        G_OPTION_ENTRY_NULL,
    };
    if (!command_parse(&agent_command, entries, &argc, &argv, error))
        return false;
    if ((given->pid != NOT_GIVEN) + (given->cgroup != NULL) + (given->all != FALSE) != 1)
        return command_misuse(error, "give one of --pid PID, --cgroup PATH and --all");
    const struct {
        const char *option;
        double value;
    } numbers[] = {{"--pid", given->pid == NOT_GIVEN ? 1 : given->pid},
                   {"-F", given->frequency},
                   {"--budget", given->budget_percent},
                   {"--max-size", given->store_megabytes},
                   {"--max-regions", given->region_limit},
                   {"--memory-limit", given->memory_megabytes}};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        if (!(numbers[i].value > 0 && isfinite(numbers[i].value)))
            return command_misuse(error, "%s takes a positive number", numbers[i].option);
    return true;
}

static bool parse_time(const char *option, const char *text, double *seconds, GError **error)
{
    return !text || duration_parse(option, text, seconds, error);
}

static bool make_options(const Arguments *given, AgentOptions *options, GError **error)
{
    *options = (AgentOptions){
        .analysis.sampling = {.pid = MAX(given->pid, 0),
                              .frequency = given->frequency,
                              .event = given->no_counters ? SAMPLE_CLOCK : SAMPLE_BEST,
                              .sampler = SAMPLER_BPF_IF_ALLOWED},
        .analysis.sandbox = {(uint64_t)given->memory_megabytes << MEGABYTE_BITS, given->probes},
        .retention = {14 * DAY_SECONDS, (uint64_t)given->store_megabytes << MEGABYTE_BITS},
        .window_seconds = 8,
        .time_limit_seconds = 30,
        .seconds = INFINITY,
        .analysis.budget = given->budget_percent / 100,
        .region_limit = given->region_limit,
        .note = terminal_note,
    };
    return parse_time("--window", given->window, &options->window_seconds, error) &&
           parse_time("--keep", given->keep, &options->retention.seconds, error) &&
           parse_time("--time-limit", given->time_limit, &options->time_limit_seconds, error) &&
           parse_time("--duration", given->duration, &options->seconds, error) &&
           (!given->sampler ||
            sampler_kind_parse(given->sampler, &options->analysis.sampling.sampler, error));
}

static char **analysis_arguments(int argc, char **argv)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "kremperf", argv[0], "--" ANALYSIS_OPTION, NULL);
    for (int i = 1; i < argc; i++)
        g_strv_builder_add(builder, argv[i]);
    return g_strv_builder_end(builder);
}

static int run(int argc, char **argv, GError **error)
{
    g_auto(GStrv) for_analysis = analysis_arguments(argc, argv);
    g_auto(Arguments) given = {.pid = NOT_GIVEN,
                               .frequency = 19,
                               .budget_percent = 0.1,
                               .store_megabytes = 256,
                               .memory_megabytes = 512,
                               .region_limit = 1000};
    AgentOptions options;
    if (!parse_arguments(argc, argv, &given, error) || !make_options(&given, &options, error))
        return 0;
    g_autofree char *cgroup = given.cgroup ? cgroup_directory(given.cgroup, error) : NULL;
    if (given.cgroup && !cgroup)
        return 0;
    options.analysis.sampling.cgroup = cgroup;
    if (given.is_analysis)
        analysis_run(&options.analysis);

    g_autoptr(GSocketAddress) address =
        given.listen ? server_parse_address(given.listen, error) : NULL;
    if (given.listen && !address)
        return 0;
    g_autofree char *path = output_path_expand(given.output ? given.output : DEFAULT_PROFILE_PATH,
                                               given.pid > 0 ? given.pid : getpid());
    options.analysis_arguments = for_analysis;
    options.address = address;
    options.path = path;
    agent_run(&options, error);
    return 0;
}

const Command agent_command = {
    .name = "agent",
    .summary = "Profile a process, a cgroup or the machine continuously",
    .description =
        "Samples at a low rate and adds a time window to the profile every few seconds,\n"
        "so `kremperf plan --since 1h` works while it runs. Binaries are read in a child\n"
        "process that has no privileges. --cgroup and --all need root.\n",
    .examples = "kremperf agent --pid 1234\n"
                "sudo kremperf agent --cgroup /system.slice/render.service -o render.data\n"
                "sudo kremperf agent --all --listen 9464\n",
    .run = run,
};
