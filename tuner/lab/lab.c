#include "tuner/lab/lab.h"

#include "profile/decide.h"
#include "tuner/lab/input.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

enum { STATUS_NOT_RUN = 126, SHOWN_LINES = 12, LONGEST_LINE = 200 };
/* Without a limit, alternatives are tried until so many builds and runs' worth of time is spent. */
static const double BUDGET_FACTOR = 36, LEAST_BUDGET_SECONDS = 10, FINAL_RUNS = 6;
static const double HANG_FACTOR = 10, LEAST_HANG_SECONDS = 10;

bool lab_is_sound(const Lab *lab)
{
    return !lab->runner.error;
}

void lab_fail(Lab *lab, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (lab_is_sound(lab))
        lab->runner.error = g_error_new_valist(TUNE_ERROR, TUNE_FAILED, format, arguments);
    va_end(arguments);
}

void lab_say(const Lab *lab, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *remark = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (lab_is_sound(lab))
        lab->options->say(remark);
}

double lab_spare_seconds(const Lab *lab)
{
    double budget =
        isfinite(lab->options->most_seconds)
            ? 0.9 * lab->options->most_seconds
            : fmax(BUDGET_FACTOR * (lab->build_seconds + lab->run_seconds), LEAST_BUDGET_SECONDS);
    return budget - runner_elapsed(&lab->runner) - lab->rebuild_seconds -
           FINAL_RUNS * lab->run_seconds;
}

bool lab_can_afford(const Lab *lab, int builds, int runs)
{
    return lab_is_sound(lab) &&
           builds * lab->rebuild_seconds + runs * lab->run_seconds <= lab_spare_seconds(lab);
}

/* The file is unlinked, so that the next job does not write over what is mapped. */
static GBytes *take_file(const Lab *lab, const char *name)
{
    g_autofree char *path = workspace_file(lab->workspace, name);
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    unlink(path);
    return file ? g_mapped_file_get_bytes(file) : g_bytes_new(NULL, 0);
}

/* The last job's messages, with paths as the user knows them. */
static GStrv take_messages(const Lab *lab)
{
    g_autoptr(GBytes) bytes = take_file(lab, "errors");
    g_autoptr(GString) text =
        g_string_new_len(g_bytes_get_data(bytes, NULL), (gssize)g_bytes_get_size(bytes));
    g_string_replace(text, lab->workspace->base, "", 0);
    return g_strsplit(g_strstrip(text->str), "\n", -1);
}

static char *last_messages(const Lab *lab)
{
    g_auto(GStrv) lines = take_messages(lab);
    guint count = g_strv_length(lines);
    g_autofree char *text = g_strjoinv("\n  ", lines + count - MIN(count, SHOWN_LINES));
    return g_strconcat(count ? "\n  " : "", text, NULL);
}

/* The first that speaks of an error, or else the last. Interned. */
static const char *telling_message(const Lab *lab)
{
    g_auto(GStrv) lines = take_messages(lab);
    char **line = lines;
    while (line[0] && line[1] && !strcasestr(*line, "error"))
        line++;
    return reason_printf("%.*s", LONGEST_LINE, *line ? *line : "it gave no message");
}

static JobResult run_job(Lab *lab, Job job, const char *input, const char *output)
{
    g_autofree char *input_path = input ? workspace_file(lab->workspace, input) : NULL;
    g_autofree char *output_path = workspace_file(lab->workspace, output);
    g_autofree char *errors_path = workspace_file(lab->workspace, "errors");
    job.directory = lab->workspace->directory;
    job.environment = job.environment ? job.environment : lab->environment;
    job.input = input_path, job.output = output_path, job.errors = errors_path;
    return runner_run(&lab->runner, &job);
}

static JobResult run_shell(Lab *lab, const char *command, const char *input)
{
    g_autofree char *translated = mirror_translate(&lab->workspace->mirror, command);
    return run_job(lab, (Job){.argv = (const char *[]){"/bin/sh", "-c", translated, NULL}}, input,
                   "errors");
}

static JobResult run_program(Lab *lab, bool is_connected)
{
    g_auto(GStrv) environment =
        is_connected ? switchboard_connect(&lab->switchboard, g_strdupv(lab->environment)) : NULL;
    Job job = {.argv = (const char *const *)lab->command,
               .environment = environment,
               .most_seconds = fmax(HANG_FACTOR * lab->run_seconds, LEAST_HANG_SECONDS)};
    return run_job(lab, job, "input", "output");
}

static const char *judge(Lab *lab, JobResult result)
{
    if (result.timed_out)
        return reason_printf("the program had not ended after %.0f s", result.seconds);
    if (result.was_killed)
        return reason_printf("the program crashed (%s)", g_strsignal(result.status - 128));
    if (lab->options->check)
        return run_shell(lab, lab->options->check, "output").status == 0
                   ? NULL
                   : reason_printf("the check failed: %s", telling_message(lab));
    if (result.status != lab->status)
        return reason_printf("the exit status is %d, and was %d", result.status, lab->status);
    g_autoptr(GBytes) output = take_file(lab, "output");
    g_autofree char *difference = answer_difference(lab->answer, output);
    return g_intern_string(difference);
}

static void learn_from(Lab *lab, JobResult result, bool needs_same_lines)
{
    g_autoptr(GBytes) output = take_file(lab, "output");
    if (result.status == lab->status && lab_is_sound(lab))
        answer_learn(lab->answer, output, needs_same_lines);
}

static void show(Lab *lab, bool patched)
{
    if (lab_is_sound(lab))
        workspace_show(lab->workspace, patched, &lab->runner.error);
}

LabRun lab_run(Lab *lab, RunKind kind)
{
    show(lab, kind != RUN_SERIAL);
    double idle = load_idle_seconds();
    JobResult result = run_program(lab, kind == RUN_TRIAL);
    load_add(&lab->load, idle, result.seconds, result.processor_seconds);
    const char *fault = NULL;
    if (kind == RUN_SERIAL)
        learn_from(lab, result, false);
    else if (lab_is_sound(lab))
        fault = judge(lab, result);
    show(lab, false);
    return (LabRun){result.seconds, result.processor_seconds, fault};
}

const char *lab_build(Lab *lab, const Plan *plan, const GArray *choices)
{
    g_auto(Patch) patch = {0};
    if (!lab_is_sound(lab) ||
        !plan_patch(plan, choices, lab->workspace->base, &patch, &lab->runner.error) ||
        !workspace_patch(lab->workspace, patch.texts, &lab->runner.error))
        return NULL;
    JobResult result = run_shell(lab, lab->options->build, NULL);
    show(lab, false);
    if (result.status != 0)
        return reason_printf("the build failed: %s", telling_message(lab));
    lab->rebuild_seconds = result.seconds;
    return NULL;
}

const char *lab_run_tool(Lab *lab, const char *const *words, double most_seconds)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, self ? self : "kremperf");
    g_strv_builder_addv(builder, (const char **)words);
    g_strv_builder_add(builder, "--");
    g_strv_builder_addv(builder, (const char **)lab->command);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    JobResult result =
        run_job(lab, (Job){.argv = (const char *const *)argv, .most_seconds = most_seconds},
                "input", "output");
    learn_from(lab, result, false);
    g_auto(GStrv) lines = take_messages(lab);
    g_autofree char *text = g_strjoinv("\n", lines);
    return result.timed_out ? NULL : g_intern_string(text);
}

static void translate(Lab *lab)
{
    lab->command = g_strdupv((char **)lab->options->command);
    for (char **word = lab->command; *word; word++) {
        g_autofree char *given = *word;
        *word = workspace_argument(lab->workspace, given);
    }
    lab->environment = g_get_environ();
    for (char **variable = lab->environment; *variable; variable++) {
        g_autofree char *given = *variable;
        *variable = mirror_translate(&lab->workspace->mirror, given);
    }
    g_autofree char *threads = g_strdup_printf("%d", lab->options->cores);
    lab->environment = g_environ_setenv(lab->environment, "OMP_NUM_THREADS", threads, TRUE);
    /* The copy shares the repository, whose index `git status` would rewrite. */
    lab->environment = g_environ_setenv(lab->environment, "GIT_OPTIONAL_LOCKS", "0", TRUE);
}

static void build_serial(Lab *lab)
{
    lab_say(lab, "building in a copy of %s", (const char *)lab->workspace->roots->pdata[0]);
    JobResult result = run_shell(lab, lab->options->build, NULL);
    lab->build_seconds = lab->rebuild_seconds = result.seconds;
    g_autofree char *messages = last_messages(lab);
    if (result.status != 0)
        lab_fail(lab,
                 "the build fails before any patch; if it needs files from another directory, "
                 "name that with --tree%s",
                 messages);
}

static void run_first(Lab *lab)
{
    g_autofree char *pipe = workspace_file(lab->workspace, "pipe");
    g_autofree char *saved = workspace_file(lab->workspace, "input");
    lab_say(lab, "running the serial program");
    GPid keeper = lab_is_sound(lab) ? input_keep(pipe, saved, &lab->runner.error) : 0;
    JobResult result = run_job(lab, (Job){.argv = (const char *const *)lab->command},
                               keeper ? "pipe" : "input", "output");
    input_stop(keeper);
    lab->run_seconds = result.seconds;
    lab->status = result.status;
    g_autofree char *messages = last_messages(lab);
    if (result.was_killed || result.status == STATUS_NOT_RUN || result.status == STATUS_NOT_RUN + 1)
        lab_fail(lab, "%s %s before any patch; check that --build makes it, and that it runs%s",
                 *lab->options->command, result.was_killed ? "crashes" : "cannot be run", messages);
    else if (result.status != 0)
        lab_say(lab, "it exits with status %d%s", result.status, messages);
    const char *fault = lab->options->check && lab_is_sound(lab) ? judge(lab, result) : NULL;
    if (fault)
        lab_fail(lab, "before any patch, %s; it must pass on the serial program", fault);
    g_autoptr(GBytes) output = take_file(lab, "output");
    lab->answer = answer_new(output);
}

/* With fast clocks a program may report its progress more often, which tells nothing. */
static void run_with_fast_clocks(Lab *lab)
{
    lab->switchboard.board->skews_clocks = true;
    JobResult result = run_program(lab, true);
    lab->switchboard.board->skews_clocks = false;
    learn_from(lab, result, true);
}

void lab_open(Lab *lab, const TuneOptions *options)
{
    *lab = (Lab){.options = options, .runner = runner_start(options->most_seconds)};
    if (!(lab->workspace = workspace_new(options, &lab->runner.error)))
        return;
    lab->profile_path = workspace_file(lab->workspace, "profile");
    g_autofree char *board = workspace_file(lab->workspace, "board");
    if (!switchboard_open(&lab->switchboard, board, &lab->runner.error))
        return;
    translate(lab);
    build_serial(lab);
    run_first(lab);
    if (!options->check)
        run_with_fast_clocks(lab);
}

void lab_close(Lab *lab)
{
    answer_free(lab->answer);
    switchboard_close(&lab->switchboard);
    workspace_free(lab->workspace);
    g_strfreev(lab->command);
    g_strfreev(lab->environment);
    g_free(lab->profile_path);
    runner_clear(&lab->runner);
}
