#include "planner/patching.h"

static bool can_share_region(const Step *step)
{
    const Advice *advice = &step->candidate->advice;
    return step->is_ready && advice->can_share_region && !advice->edits;
}

static Neighbours neighbours_at(const Plan *plan, const Step *step)
{
    return adviser_neighbours(plan->adviser, step->region->site.file, step->region->site.line);
}

const Step *plan_step_before(const Plan *plan, const Step *step)
{
    int line = can_share_region(step) ? neighbours_at(plan, step).first_line : 0;
    for (guint i = 0; line && i < plan->steps->len; i++) {
        const Step *other = &g_array_index(plan->steps, Step, i);
        if (other->region->site.file == step->region->site.file &&
            other->region->site.line == line && can_share_region(other))
            return other;
    }
    return NULL;
}

static bool is_chosen(const GArray *choices, const Step *step)
{
    for (guint i = 0; i < choices->len; i++)
        if (g_array_index(choices, PatchChoice, i).step == step)
            return true;
    return false;
}

/* The chosen step whose region this one stays in, or NULL. */
static const Step *joined_step(const Plan *plan, const GArray *choices, const Step *step)
{
    const Tuning *tuning = &step->candidate->tuning;
    const Step *before = tuning->joins_previous && tuning->cores == plan->scenario.cores
                             ? plan_step_before(plan, step)
                             : NULL;
    return before && is_chosen(choices, before) ? before : NULL;
}

static bool is_followed(const Plan *plan, const GArray *choices, const Step *step)
{
    for (guint i = 0; i < choices->len; i++)
        if (joined_step(plan, choices, g_array_index(choices, PatchChoice, i).step) == step)
            return true;
    return false;
}

static void share_region(const Plan *plan, const GArray *choices, const Step *step, Advice *advice)
{
    bool joins = joined_step(plan, choices, step), goes_on = is_followed(plan, choices, step);
    if (!joins && !goes_on)
        return;
    bool is_fortran = *advice->pragma == '!';
    g_autofree char *alone = advice->pragma;
    g_autofree char *inside =
        pragma_amend(alone, advice->is_fixed_form, &(Amendment){.leaves_region = true});
    const char *opening = is_fortran ? "!$omp parallel\n" : "#pragma omp parallel\n{\n";
    advice->pragma = g_strconcat(joins ? "" : opening, inside, NULL);
    if (goes_on)
        return;
    LineEdit closing = {neighbours_at(plan, step).last_line, EDIT_BELOW,
                        g_strdup(is_fortran ? "!$omp end parallel" : "}"),
                        .indent_line = step->region->site.line};
    g_array_append_val(advice->edits, closing);
}

/* It holds only what a patch reads. */
static Advice advice_as_chosen(const Plan *plan, const GArray *choices, const PatchChoice *choice)
{
    const Advice *given = &choice->step->candidate->advice;
    if (!advice_is_ready(given))
        return (Advice){0};
    Advice advice = {.pragma = g_strdup(given->pragma),
                     .edits = line_edits_new(NULL, 0),
                     .is_fixed_form = given->is_fixed_form};
    share_region(plan, choices, choice->step, &advice);
    g_autofree char *plain = advice.pragma;
    advice.pragma = plain ? pragma_amend(plain, advice.is_fixed_form, &choice->amendment) : NULL;
    for (guint i = 0; given->edits && i < given->edits->len; i++) {
        LineEdit edit = g_array_index(given->edits, LineEdit, i);
        if (edit.text)
            edit.text = pragma_amend(edit.text, advice.is_fixed_form, &choice->amendment);
        g_array_append_val(advice.edits, edit);
    }
    return advice;
}

/* A step that has no edit is passed on too, so that a stale file is reported. */
static GArray *choose_ready(const Plan *plan)
{
    GArray *choices = g_array_new(FALSE, FALSE, sizeof(PatchChoice));
    for (guint i = 0; i < plan->steps->len; i++) {
        const Step *step = &g_array_index(plan->steps, Step, i);
        if (step->is_ready || !advice_is_ready(&step->candidate->advice))
            g_array_append_vals(choices, &(PatchChoice){.step = step}, 1);
    }
    return choices;
}

bool plan_patch(const Plan *plan, const GArray *choices, const char *directory, Patch *patch,
                GError **error)
{
    g_autoptr(GArray) ready = choices ? NULL : choose_ready(plan);
    choices = choices ? choices : ready;
    g_autofree Advice *advice = g_new(Advice, choices->len);
    g_autofree PatchStep *steps = g_new(PatchStep, choices->len);
    for (guint i = 0; i < choices->len; i++) {
        const PatchChoice *choice = &g_array_index(choices, PatchChoice, i);
        const Site *site = &choice->step->region->site;
        advice[i] = advice_as_chosen(plan, choices, choice);
        steps[i] = (PatchStep){site->file, site->line, &advice[i]};
    }
    bool is_built = patch_build(plan->profile, steps, choices->len, directory, patch, error);
    for (guint i = 0; i < choices->len; i++)
        advice_clear(&advice[i]);
    return is_built;
}
