#include "tuner/trial.h"

/* A schedule that is set at run time costs a little, and matters only in entries this long. */
static const double SCHEDULED_ENTRY_SECONDS = 5e-5;
/* In longer entries than this, on average, the small ones lose too little to test for. */
static const double TESTED_ENTRY_SECONDS = 5e-4;

static void trial_step_clear(gpointer step)
{
    g_free(((TrialStep *)step)->tag);
}

static Schedule schedule_in(const char *pragma)
{
    g_autoptr(GRegex) regex =
        g_regex_new("schedule\\([\\s&!$omp]*?([sdg])\\w+,?\\D*?(\\d*)\\)", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(regex, pragma, 0, &match))
        return (Schedule){SCHEDULE_STATIC, 0};
    g_auto(GStrv) parts = g_match_info_fetch_all(match);
    return (Schedule){*parts[1] == 's'   ? SCHEDULE_STATIC
                      : *parts[1] == 'd' ? SCHEDULE_DYNAMIC
                                         : SCHEDULE_GUIDED,
                      (int)g_ascii_strtoll(parts[2], NULL, 10)};
}

/* An edit beside the pragma may rest on its schedule. */
static TrialStep describe(const Plan *plan, const Step *step, guint slot, bool varies_clauses)
{
    const Advice *advice = &step->candidate->advice;
    const Context *context = survey_context(plan->survey, step->region);
    const Site *site = &step->region->site;
    bool is_plain = varies_clauses && advice->pragma && !advice->edits;
    double entry_seconds = context->seconds / context->entries;
    g_autofree char *extent = is_plain && entry_seconds < TESTED_ENTRY_SECONDS
                                  ? adviser_extent(plan->adviser, site->file, site->line)
                                  : NULL;
    TrialStep described = {
        .step = step,
        .tag = switchboard_tag(slot, extent, site->language == SOURCE_FORTRAN),
        .setting.threads = plan->scenario.cores,
        .has_free_schedule = is_plain && entry_seconds >= SCHEDULED_ENTRY_SECONDS,
    };
    if (described.has_free_schedule)
        described.setting.schedule = schedule_in(advice->pragma);
    return described;
}

Trial trial_build(Lab *lab, const Plan *plan, const GPtrArray *timed, const GPtrArray *others,
                  bool varies_clauses)
{
    Trial trial = {.lab = lab, .steps = g_array_new(FALSE, FALSE, sizeof(TrialStep))};
    g_array_set_clear_func(trial.steps, trial_step_clear);
    g_autoptr(GArray) choices = g_array_new(FALSE, FALSE, sizeof(PatchChoice));
    for (guint i = 0; i < MIN(timed->len, BOARD_SLOTS); i++) {
        TrialStep step = describe(plan, timed->pdata[i], i, varies_clauses);
        PatchChoice choice = {
            step.step,
            {.added = step.tag, .schedule = step.has_free_schedule ? "schedule(runtime)" : NULL}};
        g_array_append_val(trial.steps, step);
        g_array_append_val(choices, choice);
    }
    for (guint i = 0; others && i < others->len; i++)
        g_array_append_vals(choices, &(PatchChoice){.step = others->pdata[i]}, 1);
    trial.fault = lab_build(lab, plan, choices);
    return trial;
}

void trial_clear(Trial *trial)
{
    g_array_unref(trial->steps);
}

bool trial_measure(Trial *trial, int runs)
{
    Switchboard *switchboard = &trial->lab->switchboard;
    for (guint i = 0; i < trial->steps->len; i++)
        switchboard_set(switchboard, i, trial_step(trial, i)->setting);
    trial->seconds = trial->processor_seconds = 0;
    for (int i = 0; i < runs && !trial->fault; i++) {
        LabRun run = lab_run(trial->lab, RUN_TRIAL);
        trial->seconds += run.seconds / runs;
        trial->processor_seconds += run.processor_seconds / runs;
        trial->fault = run.fault;
    }
    for (guint i = 0; i < trial->steps->len; i++)
        trial_step(trial, i)->time = switchboard_read(switchboard, i, runs);
    return !trial->fault && lab_is_sound(trial->lab);
}
