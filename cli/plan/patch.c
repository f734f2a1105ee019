/* A plan as a unified diff. */
#include "cli/plan/patch.h"

#include "cli/terminal.h"
#include "planner/lookup.h"
#include "planner/patching.h"

#include <string.h>
#include <unistd.h>

static void print_diff(const GString *diff)
{
    if (!isatty(STDOUT_FILENO)) {
        fwrite(diff->str, 1, diff->len, stdout);
        return;
    }
    g_auto(GStrv) lines = g_strsplit(diff->str, "\n", -1);
    for (char **line = lines; line[0] && line[1]; line++) {
        g_autofree char *safe = terminal_safe(g_strchomp(*line));
        Style style = safe[0] == '+' ? STYLE_GREEN : safe[0] == '-' ? STYLE_RED : STYLE_PLAIN;
        printf("%s%s%s\n", terminal_style(stdout, style), safe,
               terminal_style(stdout, STYLE_PLAIN));
    }
}

static void print_remarks(const Plan *plan)
{
    if (plan->why_empty)
        terminal_note("there is nothing to patch. %s", plan->why_empty);
    for (guint index = 0; index < plan->steps->len; index++) {
        const Step *step = &g_array_index(plan->steps, Step, index);
        g_autofree char *location = lookup_location(&step->region->site);
        if (!step->is_ready && advice_is_ready(&step->candidate->advice))
            continue;
        if (!step->is_ready)
            terminal_note("step %u, %s, needs an edit by hand. %s", index + 1, location,
                          step->change);
        else if (step->candidate->advice.note)
            terminal_note("step %u, %s: %s", index + 1, location, step->candidate->advice.note);
    }
    if (plan->waiting_count)
        terminal_note("%u %s left out, being neither proved nor verified. Run this and patch "
                      "again, or add --unverified:\n  %s",
                      plan->waiting_count, plan->waiting_count == 1 ? "step is" : "steps are",
                      plan->verify_command);
    if (plan->ready_count && plan->ready_count < plan->steps->len)
        terminal_note("on %d cores the patch alone gives about %.2fx, and %.2fx with every step",
                      plan->scenario.cores, plan->patched.speedup, plan->forecast.speedup);
}

void plan_patch_print_diff(const GString *diff, const char *directory)
{
    g_autofree char *here = g_get_current_dir();
    print_diff(diff);
    if (strcmp(directory, here) != 0)
        terminal_note("the sources are not under this directory: apply the patch in %s", directory);
}

bool plan_patch_print(const Plan *plan, GError **error)
{
    g_autofree char *here = g_get_current_dir();
    g_auto(Patch) patch = {0};
    if (!plan_patch(plan, NULL, here, &patch, error))
        return false;
    plan_patch_print_diff(patch.diff, patch.directory);
    print_remarks(plan);
    return true;
}
