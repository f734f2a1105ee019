/* Each round plans, verifies what waits, and times what is untried. A step that falls short of its
 * forecast leaves room for the loop above or below it, which the next round tries. */
#include "tuner/tuner.h"

#include "planner/lookup.h"
#include "profile/decide.h"
#include "tuner/culprits.h"
#include "tuner/variants.h"

#include <math.h>
#include <string.h>

enum { MOST_ROUNDS = 4, LEAST_PAIRS = 3, MOST_PAIRS = 7 };
static const double LEAST_SPEEDUP = 1.02, BUSY_CORES = 0.3, THREADED_USE = 1.1;

static const char *plural(guint count)
{
    return count == 1 ? "" : "s";
}

static void record(Lab *lab)
{
    lab_say(lab, "recording");
    const char *messages =
        lab_run_tool(lab, (const char *[]){"record", "-o", lab->profile_path, NULL}, 0);
    if (lab_is_sound(lab) && !g_file_test(lab->profile_path, G_FILE_TEST_EXISTS))
        lab_fail(lab, "recording failed:\n%s", messages);
}

/* Without `steps`, it also settles the hot loops that the recording left open. */
static void verify(Ledger *ledger, const GPtrArray *steps)
{
    Lab *lab = ledger->lab;
    g_autofree char *cores = g_strdup_printf("%d", lab->options->cores);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "verify", "-i", lab->profile_path, "--cores", cores, NULL);
    for (guint i = 0; steps && i < steps->len; i++) {
        g_autofree char *location = lookup_location(&((const Step *)steps->pdata[i])->region->site);
        g_strv_builder_add_many(builder, "--only", location, NULL);
    }
    g_autoptr(GPtrArray) waiting = ledger_steps(ledger, STEPS_WAITING);
    for (guint i = 0; i < waiting->len; i++)
        ledger_entry(ledger, waiting->pdata[i])->was_verified = true;
    lab_say(lab, "verifying");
    g_auto(GStrv) words = g_strv_builder_end(builder);
    double spare = lab_spare_seconds(lab) - lab->rebuild_seconds - 2 * lab->run_seconds;
    const char *messages =
        lab_run_tool(lab, (const char *const *)words,
                     isfinite(lab->options->most_seconds) ? fmax(spare, 1e-3) : 0);
    if (!messages)
        lab_say(lab, "verifying was cut short by --time-limit, so only proved steps are tried");
    g_auto(GStrv) lines = g_strsplit(messages ? messages : "", "\n", -1);
    for (char **line = lines; *line; line++)
        if (g_str_has_prefix(*line, "kremperf: ") && !strstr(*line, "; added to ") &&
            strstr(*line, " is "))
            lab_say(lab, "%s", *line + strlen("kremperf: "));
}

static bool has_run_a_step(const Trial *trial)
{
    for (guint i = 0; i < trial->steps->len; i++)
        if (trial_step(trial, i)->time.all.entries > 0)
            return true;
    return false;
}

/* Returns false where a step had a fault. */
static bool try_steps(Ledger *ledger, const GPtrArray *untried)
{
    Lab *lab = ledger->lab;
    g_autoptr(GPtrArray) tried = ledger_steps(ledger, STEPS_TRIED);
    lab_say(lab, "timing %u%s step%s", untried->len, tried->len ? " other" : "",
            plural(untried->len));
    g_auto(Trial) trial = trial_build(lab, ledger->plan, untried, tried, true);
    g_autofree Outcome *outcomes = g_new0(Outcome, untried->len);
    if (!experiments_run(&trial, tried->len == 0, outcomes)) {
        if (trial.fault && lab_is_sound(lab))
            culprits_mark(ledger, untried, trial.fault);
        return false;
    }
    /* The steps of a static program cannot be timed apart, but its threads show. */
    bool is_timed = has_run_a_step(&trial);
    if (!is_timed && !tried->len && trial.processor_seconds < THREADED_USE * trial.seconds)
        lab_fail(lab, "the patched program ran no parallel region; --build must compile the "
                      "sources, with -fopenmp");
    for (guint i = 0; i < untried->len; i++) {
        outcomes[i].tuning.cores = lab->options->cores;
        if (is_timed && outcomes[i].tuning.speedup == 0)
            outcomes[i].tuning.fault = g_intern_static_string("it never ran outside another step");
        ledger_entry(ledger, untried->pdata[i])->outcome = outcomes[i];
    }
    return true;
}

static void explore(Ledger *ledger)
{
    Lab *lab = ledger->lab;
    if (ledger_plan(ledger))
        verify(ledger, NULL);
    for (int round = 0; round < MOST_ROUNDS && ledger_plan(ledger);) {
        g_autoptr(GPtrArray) waiting = ledger_steps(ledger, STEPS_WAITING);
        g_autoptr(GPtrArray) untried = ledger_steps(ledger, STEPS_UNTRIED);
        if (waiting->len && lab_can_afford(lab, 1, 10)) {
            verify(ledger, waiting);
        } else if (waiting->len) {
            for (guint i = 0; i < waiting->len; i++)
                ledger_entry(ledger, waiting->pdata[i])->was_verified = true;
        } else if (untried->len && (round == 0 || lab_can_afford(lab, 1, 4))) {
            round += try_steps(ledger, untried);
        } else {
            break;
        }
    }
}

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double median(double *values, int count)
{
    qsort(values, (size_t)count, sizeof *values, compare_doubles);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

/* Times the patch itself, with no tags in it. Returns any fault. */
static const char *time_pairs(Ledger *ledger, TuneResult *result)
{
    Lab *lab = ledger->lab;
    lab_say(lab, "timing the patch");
    const char *fault = lab_build(lab, ledger->plan, NULL);
    double serial[MOST_PAIRS], patched[MOST_PAIRS], ratios[MOST_PAIRS];
    int count = 0;
    for (; !fault && lab_is_sound(lab) && count < MOST_PAIRS; count++) {
        bool is_late =
            runner_elapsed(&lab->runner) + 3 * lab->run_seconds > lab->options->most_seconds;
        if (count && (is_late || (count >= LEAST_PAIRS && !lab_can_afford(lab, 0, 2))))
            break;
        serial[count] = lab_run(lab, RUN_SERIAL).seconds;
        LabRun run = lab_run(lab, RUN_PATCHED);
        patched[count] = run.seconds;
        ratios[count] = serial[count] / run.seconds;
        fault = run.fault;
    }
    if (fault || !lab_is_sound(lab))
        return fault;
    result->pairs = count;
    result->serial_seconds = median(serial, count);
    result->patched_seconds = median(patched, count);
    result->speedup = median(ratios, count);
    result->low = ratios[0], result->high = ratios[count - 1];
    return NULL;
}

/* Leaves the ledger planned with what is kept. */
static void confirm(Ledger *ledger, TuneResult *result)
{
    ledger->only_tried = true;
    if (ledger_plan(ledger))
        variants_try(ledger);
    while (ledger_plan(ledger)) {
        g_autoptr(GPtrArray) steps = ledger_steps(ledger, STEPS_TRIED);
        if (!steps->len)
            return;
        const char *fault = time_pairs(ledger, result);
        if (fault && lab_is_sound(ledger->lab))
            culprits_mark(ledger, steps, fault);
        else if (result->speedup >= LEAST_SPEEDUP)
            return;
        for (guint i = 0; !fault && i < steps->len; i++)
            ledger_entry(ledger, steps->pdata[i])->outcome.tuning.fault =
                reason_printf("the patch as a whole ran at %.2fx", result->speedup);
    }
}

static const char *as_users_path(const Lab *lab, const char *path)
{
    bool is_copy = path && g_str_has_prefix(path, lab->workspace->base);
    return g_intern_string(is_copy ? path + strlen(lab->workspace->base) : path);
}

static void list_steps(const Ledger *ledger, TuneResult *result)
{
    const GPtrArray *candidates = ledger->plan->survey->candidates;
    for (guint i = 0; i < candidates->len; i++) {
        const Candidate *candidate = candidates->pdata[i];
        TriedStep tried = {candidate->region->site, candidate->tuning,
                           profile_share(ledger->profile, candidate->total.seconds),
                           plan_step_of(ledger->plan, candidate) != NULL};
        tried.site.file = as_users_path(ledger->lab, tried.site.file);
        if (tried.tuning.cores)
            g_array_append_val(result->steps, tried);
    }
}

static const char *why_empty(const Ledger *ledger, const TuneResult *result)
{
    if (result->steps->len)
        return "no step made the program faster and kept its output";
    if (ledger->outside)
        return reason_printf("%s is outside the copied tree; name its directory with --tree",
                             ledger->outside);
    if (ledger->profile->run.samples && !ledger->profile->sources->len)
        return "the program has no source lines; --build must compile it with -g";
    return "no step is ready to patch; `kremperf plan` says why, and what to change by hand";
}

/* What a busy machine measured says nothing of an idle one. */
static void save(const Ledger *ledger, const TuneResult *result, Store *store)
{
    Lab *lab = ledger->lab;
    g_autoptr(Profile) profile = ledger_load(ledger);
    for (guint id = 0; profile && result->others_cores > 0 && id < profile->regions->len; id++)
        profile_region_at(profile, id)->tuning = (Tuning){0};
    if (profile && result->diff->len && result->others_cores == 0)
        profile_add_note(
            profile,
            reason_printf("`tune` measured its patch at %.2fx (%.2f-%.2f) on %d cores.",
                          result->speedup, result->low, result->high, lab->options->cores));
    if (profile && store_append(store, profile, &lab->runner.error))
        store_relocate(store, lab->workspace->base, &lab->runner.error);
}

static void conclude(const Ledger *ledger, Store *store, TuneResult *result)
{
    Lab *lab = ledger->lab;
    g_auto(Patch) patch = {0};
    if (!lab_is_sound(lab) ||
        !plan_patch(ledger->plan, NULL, lab->workspace->directory, &patch, &lab->runner.error))
        return;
    result->diff = g_steal_pointer(&patch.diff);
    result->directory = g_strdup(as_users_path(lab, patch.directory));
    list_steps(ledger, result);
    result->why_empty = result->diff->len ? NULL : why_empty(ledger, result);
    double others = load_others(&lab->load);
    bool is_busy = others > load_core_count() - lab->options->cores + BUSY_CORES;
    result->others_cores = is_busy ? others : 0;
    result->compared_nothing = !lab->options->check && answer_is_void(lab->answer);
    save(ledger, result, store);
}

bool tune(const TuneOptions *options, Store *store, TuneResult *result, GError **error)
{
    *result = (TuneResult){.steps = g_array_new(FALSE, FALSE, sizeof(TriedStep))};
    Lab lab;
    lab_open(&lab, options);
    Ledger ledger = ledger_new(&lab);
    if (lab_is_sound(&lab))
        record(&lab);
    explore(&ledger);
    confirm(&ledger, result);
    conclude(&ledger, store, result);
    bool is_done = lab_is_sound(&lab);
    if (!is_done)
        g_propagate_error(error, g_steal_pointer(&lab.runner.error));
    result->interruption = lab.runner.interruption;
    ledger_clear(&ledger);
    lab_close(&lab);
    return is_done;
}

void tune_result_clear(TuneResult *result)
{
    if (result->diff)
        g_string_free(result->diff, TRUE);
    g_clear_pointer(&result->steps, g_array_unref);
    g_free(result->directory);
}
