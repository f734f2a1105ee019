/* Prints the ranked table, each step's edit, the leftovers and the forecast. */
#include "cli/plan/text.h"

#include "cli/duration.h"
#include "cli/plan/shared_view.h"
#include "planner/lookup.h"
#include "planner/wording.h"

#include <math.h>

enum { DETAIL_INDENT = 4, LONGEST_NAME = 40 };

Style plan_text_verdict_style(Verdict verdict)
{
    static const Style styles[] = {
        [VERDICT_UNKNOWN] = STYLE_DIM,     [VERDICT_DOALL] = STYLE_GREEN,
        [VERDICT_REDUCTION] = STYLE_GREEN, [VERDICT_DOACROSS] = STYLE_YELLOW,
        [VERDICT_SERIAL] = STYLE_RED,      [VERDICT_TASKS] = STYLE_CYAN,
    };
    return styles[verdict];
}

void plan_text_count_cell(Layout *layout, double count)
{
    if (isfinite(count))
        layout_cell(layout, STYLE_PLAIN, "%.*f", count < 10 && count != floor(count), count);
    else
        layout_cell(layout, STYLE_DIM, "-");
}

char *plan_text_function(const Site *site)
{
    g_autofree char *name = terminal_safe(site->function ? site->function : "?");
    if (g_utf8_strlen(name, -1) <= LONGEST_NAME)
        return g_steal_pointer(&name);
    *g_utf8_offset_to_pointer(name, LONGEST_NAME - 3) = '\0';
    return g_strconcat(name, "...", NULL);
}

void plan_text_print_run(const Profile *profile)
{
    const RunFacts *run = &profile->run;
    g_autofree char *seconds = duration_format(run->seconds);
    g_autofree char *name = g_path_get_basename(run->executable ? run->executable : "profile");
    g_autofree char *runs = run->merged ? g_strdup_printf(" in %d runs", run->merged + 1) : NULL;
    layout_line(0, STYLE_PLAIN, "%s: %s%s, %" G_GUINT64_FORMAT " samples of %s", name, seconds,
                runs ? runs : "", run->samples, run->event ? run->event : "an unnamed event");
}

void plan_text_print_edit(const char *pragma, const char *change, const char *note)
{
    g_auto(GStrv) lines = g_strsplit(pragma ? pragma : "", "\n", -1);
    for (char **line = lines; *line; line++)
        layout_line(DETAIL_INDENT, STYLE_CYAN, "%s", *line);
    if (change)
        layout_paragraph(DETAIL_INDENT, STYLE_PLAIN, "%s", change);
    if (note)
        layout_paragraph(DETAIL_INDENT, STYLE_DIM, "%s", note);
}

static void add_place_cells(Layout *layout, const Site *site)
{
    g_autofree char *location = lookup_location(site);
    g_autofree char *function = plan_text_function(site);
    bool is_named_once = !site->line && site->kind != REGION_LOOP;
    layout_cell(layout, STYLE_PLAIN, "%s", is_named_once ? function : location);
    layout_cell(layout, STYLE_PLAIN, "%s", is_named_once ? "" : function);
}

static void print_table(const Plan *plan)
{
    Layout *layout = layout_new("rllllrrr");
    layout_header(layout, "rank|location|function|kind|evidence|self-par.|coverage|speedup");
    for (guint i = 0; i < plan->steps->len; i++) {
        const Step *step = &g_array_index(plan->steps, Step, i);
        const Finding *finding = &step->candidate->finding;
        const char *evidence = evidence_name(finding->evidence);
        layout_cell(layout, STYLE_PLAIN, "%u", i + 1);
        add_place_cells(layout, &step->region->site);
        layout_cell(layout, plan_text_verdict_style(finding->verdict), "%s",
                    verdict_name(finding->verdict));
        layout_cell(layout, STYLE_PLAIN, "%s", evidence ? evidence : "-");
        plan_text_count_cell(layout, finding->self_parallelism);
        layout_cell(layout, STYLE_PLAIN, "%.1f%%", 100 * step->coverage);
        layout_cell(layout, STYLE_BOLD, "%.2fx", step->forecast.speedup);
    }
    layout_print(layout, 0);
}

static void print_edits(const Plan *plan)
{
    bool has_candidate = false;
    for (guint i = 0; i < plan->steps->len; i++) {
        const Step *step = &g_array_index(plan->steps, Step, i);
        g_autofree char *location = lookup_location(&step->region->site);
        g_autofree char *evidence = wording_evidence(&step->candidate->finding);
        layout_line(0, STYLE_PLAIN, "%2u. %s (%s%s)", i + 1, location,
                    step->candidate->advice.rewrite.is_assumed ? "rests on --assume: "
                    : step->is_candidate                       ? "candidate: "
                                                               : "",
                    evidence ? evidence : "no evidence");
        plan_text_print_edit(step->pragma, step->change, step->note);
        if (!step->candidate->advice.rewrite.is_assumed)
            shared_view_print_for(plan, step->candidate, DETAIL_INDENT);
        has_candidate |= step->is_candidate;
    }
    if (!has_candidate || !plan->verify_command)
        return;
    putchar('\n');
    layout_line(0, STYLE_PLAIN, "A candidate was seen only in part. To check every iteration:");
    layout_line(DETAIL_INDENT, STYLE_CYAN, "%s", plan->verify_command);
}

static void print_leftovers(const Plan *plan)
{
    layout_line(0, STYLE_BOLD, "Not planned");
    for (guint i = 0; i < plan->leftovers->len; i++) {
        const Leftover *leftover = &g_array_index(plan->leftovers, Leftover, i);
        const Site *site = &leftover->region->site;
        g_autofree char *location = lookup_location(site);
        g_autofree char *function = plan_text_function(site);
        bool has_verdict = site->kind == REGION_LOOP || leftover->verdict != VERDICT_UNKNOWN;
        layout_line(0, STYLE_PLAIN, "%5.1f%%  %s%s%s%s%s", 100 * leftover->coverage, location,
                    site->line ? " in " : "", site->line ? function : "", has_verdict ? ", " : "",
                    has_verdict ? verdict_name(leftover->verdict) : "");
        layout_paragraph(2 * DETAIL_INDENT, STYLE_DIM, "%s", leftover->why);
        shared_view_print_for(plan, survey_context(plan->survey, leftover->region)->candidate,
                              2 * DETAIL_INDENT);
    }
}

static void print_blocker(const Plan *plan)
{
    const Blocker *blocker = &plan->blocker;
    const Site *site = &blocker->candidate->region->site;
    g_autofree char *location = lookup_location(site);
    g_autofree char *dependence = wording_dependence(blocker->dependence, site->file);
    g_autofree char *others =
        blocker->others ? g_strdup_printf(" and %u more in that loop", blocker->others) : NULL;
    layout_line(0, STYLE_BOLD, "Best blocker to remove");
    layout_paragraph(
        2, STYLE_PLAIN, "In %s, %s. Without it%s, the plan would reach %.2fx instead of %.2fx.",
        location, dependence, others ? others : "", blocker->speedup, plan->forecast.speedup);
}

static void print_curve(const Plan *plan)
{
    Layout *layout = layout_new("rrll");
    layout_header(layout, "cores|speedup|range|limited by");
    for (int i = 0; i < PLAN_CURVE_POINTS; i++) {
        const Forecast *point = &plan->curve[i];
        layout_cell(layout, STYLE_PLAIN, "%d", point->cores);
        layout_cell(layout, STYLE_PLAIN, "%.1fx", point->speedup);
        layout_cell(layout, STYLE_PLAIN, "%.1f-%.1f", point->low, point->high);
        layout_cell(layout, STYLE_PLAIN, "%s", limit_description(point->limit));
    }
    layout_print(layout, 0);
}

static void print_steps(const Plan *plan)
{
    const char *personality = plan->scenario.nests ? "Cilk" : "OpenMP";
    if (!plan->steps->len) {
        layout_line(0, STYLE_BOLD, "Nothing to parallelise with %s on %d cores", personality,
                    plan->scenario.cores);
        layout_paragraph(2, STYLE_PLAIN, "%s", plan->why_empty);
        return;
    }
    layout_line(0, STYLE_BOLD, "%s plan for %d cores: %.2fx (likely %.1f-%.1f)", personality,
                plan->scenario.cores, plan->forecast.speedup, plan->forecast.low,
                plan->forecast.high);
    if (plan->ready_count && plan->ready_count < plan->steps->len)
        layout_line(0, STYLE_PLAIN, "With only what `--patch` writes: %.2fx",
                    plan->patched.speedup);
    putchar('\n');
    print_table(plan);
    putchar('\n');
    print_edits(plan);
}

void plan_text_print_notes(const Plan *plan)
{
    if (plan->notes->len)
        putchar('\n');
    for (guint i = 0; i < plan->notes->len; i++)
        layout_paragraph(0, STYLE_DIM, "Note: %s", (const char *)g_ptr_array_index(plan->notes, i));
}

static void print_section(const Plan *plan, bool is_wanted, void (*print)(const Plan *))
{
    if (is_wanted) {
        putchar('\n');
        print(plan);
    }
}

void plan_text_print(const Plan *plan)
{
    plan_text_print_run(plan->profile);
    print_section(plan, true, print_steps);
    print_section(plan, plan->leftovers->len > 0, print_leftovers);
    print_section(plan, plan->blocker.candidate != NULL, print_blocker);
    print_section(plan, plan->steps->len > 0, print_curve);
    plan_text_print_notes(plan);
}
