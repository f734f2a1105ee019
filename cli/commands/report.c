/* `kremperf report`: the region tree, as text or as one HTML file. */
#include "cli/html_report.h"
#include "cli/inputs.h"
#include "cli/output.h"
#include "cli/plan/text.h"
#include "cli/threads/panels.h"
#include "planner/lookup.h"
#include "planner/planning.h"

#include <math.h>
#include <stdlib.h>

enum { DEEPEST_INDENT = 40 };
static const double DEFAULT_LEAST_PERCENT = 0.5;

extern const Command report_command;

typedef struct {
    int depth;
    double least_percent;
    gboolean by_self, by_total;
} ReportOptions;

typedef struct {
    double total_seconds, self_seconds;
    const Region *region;
    const Finding *finding;
    int depth;
} Row;

static void add_row(Layout *layout, const Plan *plan, const Row *row)
{
    const Site *site = &row->region->site;
    const Step *step = plan_step_of(plan, survey_context(plan->survey, row->region)->candidate);
    Verdict verdict = row->finding->verdict;
    bool has_verdict = site->kind == REGION_LOOP || verdict != VERDICT_UNKNOWN;
    layout_cell(layout, STYLE_PLAIN, "%.1f%%",
                100 * profile_share(plan->profile, row->total_seconds));
    layout_cell(layout, STYLE_PLAIN, "%.1f%%",
                100 * profile_share(plan->profile, row->self_seconds));
    layout_cell(layout, plan_text_verdict_style(verdict), "%s",
                has_verdict ? verdict_name(verdict) : "");
    plan_text_count_cell(layout, row->finding->trip_count);
    plan_text_count_cell(layout, row->finding->self_parallelism);

    g_autoptr(GString) label = g_string_new(NULL);
    g_autofree char *location = lookup_location(site);
    g_autofree char *function = plan_text_function(site);
    g_string_append(label, site->kind == REGION_LOOP ? "loop" : function);
    if (site->kind == REGION_LOOP || site->line)
        g_string_append_printf(label, " %s", location);
    if (site->kind == REGION_LOOP && site->line && row->depth == 0)
        g_string_append_printf(label, " in %s", function);
    g_string_append(label, site->is_inlined && site->kind == REGION_FUNCTION ? " (inlined)" : "");
    g_string_append(label, row->region->is_recursive ? " (recursive)" : "");
    g_string_append(label, site->kind == REGION_LOOP && row->region->already_parallel
                               ? " (in parallel work)"
                               : "");
    if (step)
        g_string_append_printf(label, " [step %td]", step - (const Step *)plan->steps->data + 1);
    layout_cell(layout, step ? STYLE_BOLD : STYLE_PLAIN, "%*s%s",
                2 * MIN(row->depth, DEEPEST_INDENT), "", label->str);
}

/* Returns how many regions it left out. */
static guint list_tree(const Plan *plan, const ReportOptions *options, GArray *rows)
{
    const Profile *profile = plan->profile;
    g_autofree int *levels = g_new0(int, profile->regions->len);
    guint hidden = 0;
    for (const Region *region = region_next(profile->root, profile->root, true); region;
         region = region_next(region, profile->root, true)) {
        if (!survey_context(plan->survey, region)->in_focus)
            continue;
        levels[region->id] = levels[region->parent->id] + 1;
        Row row = {region->total.seconds, region->self.seconds, region, &region->finding,
                   levels[region->id] - 1};
        if (row.depth >= options->depth ||
            100 * profile_share(profile, row.total_seconds) < options->least_percent)
            hidden++;
        else
            g_array_append_val(rows, row);
    }
    return hidden;
}

static int compare_self_time(gconstpointer left, gconstpointer right)
{
    const Row *a = left, *b = right;
    return (a->self_seconds < b->self_seconds) - (a->self_seconds > b->self_seconds);
}

static Row sum_contexts(const Plan *plan, const Candidate *candidate)
{
    Row row = {.region = candidate->region, .finding = &candidate->finding};
    for (guint i = 0; i < candidate->contexts->len; i++) {
        const Region *region = g_ptr_array_index(candidate->contexts, i);
        if (survey_context(plan->survey, region)->in_focus) {
            row.self_seconds += region->self.seconds;
            row.total_seconds += region->total.seconds;
        }
    }
    row.total_seconds = fmin(row.total_seconds, candidate->total.seconds);
    return row;
}

/* One row for each region of the source, whatever calls it. */
static guint list_by_self_time(const Plan *plan, const ReportOptions *options, GArray *rows)
{
    const Profile *profile = plan->profile;
    for (guint i = 0; i < plan->survey->candidates->len; i++) {
        Row row = sum_contexts(plan, g_ptr_array_index(plan->survey->candidates, i));
        if (row.self_seconds > 0)
            g_array_append_val(rows, row);
    }
    for (const Region *top = profile->root->first_child; top; top = top->next_sibling) {
        const Context *context = survey_context(plan->survey, top);
        Row row = {top->total.seconds, top->self.seconds, top, &top->finding, 0};
        if (!context->candidate && context->in_focus)
            g_array_append_val(rows, row);
    }
    g_array_sort(rows, compare_self_time);
    guint count = rows->len;
    while (rows->len &&
           100 * profile_share(profile, g_array_index(rows, Row, rows->len - 1).self_seconds) <
               options->least_percent)
        g_array_set_size(rows, rows->len - 1);
    return count - rows->len;
}

static void print_report(const Plan *plan, const ReportOptions *options)
{
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(Row));
    guint hidden = (options->by_self ? list_by_self_time : list_tree)(plan, options, rows);
    plan_text_print_run(plan->profile);
    putchar('\n');
    Layout *layout = layout_new("rrlrrl");
    layout_header(layout, "total|self|verdict|trips|self-par.|region");
    for (guint i = 0; i < rows->len; i++)
        add_row(layout, plan, &g_array_index(rows, Row, i));
    layout_print(layout, 0);
    if (hidden)
        layout_line(0, STYLE_DIM, "Left out: %u under %g%%%s. --min 0 shows the small ones.",
                    hidden, options->least_percent,
                    options->depth < G_MAXINT ? " or beyond --depth" : "");
    plan_text_print_notes(plan);
}

static bool check_options(const ReportOptions *options, GError **error)
{
    if (options->depth < 1)
        return command_misuse(error, "--depth takes a number from 1 up");
    if (!(options->least_percent >= 0 && options->least_percent <= 100))
        return command_misuse(error, "--min takes a percentage from 0 to 100");
    if (options->by_self && (options->by_total || options->depth < G_MAXINT))
        return command_misuse(
            error, "--self gives a flat list, so it goes with neither --cumulative nor --depth");
    return true;
}

static int run_report(int argc, char **argv, GError **error)
{
    g_auto(Inputs) inputs = {0};
    g_auto(Planning) planning = {0};
    g_autofree char *html_path = NULL;
    ReportOptions report = {.depth = G_MAXINT, .least_percent = DEFAULT_LEAST_PERCENT};
    const GOptionEntry options[] = {
        INPUT_OPTIONS(inputs),
        {"html", 0, 0, G_OPTION_ARG_FILENAME, &html_path,
         "Write the plan, a flame graph and the source to one offline page", "FILE"},
        {"depth", 0, 0, G_OPTION_ARG_INT, &report.depth, "Show N levels of the tree", "N"},
        {"min", 0, 0, G_OPTION_ARG_DOUBLE, &report.least_percent,
         "Leave out regions under this share of the run (default 0.5)", "PERCENT"},
        {"cumulative", 0, 0, G_OPTION_ARG_NONE, &report.by_total,
         "Show the tree, ordered by time with children (default)", NULL},
        {"self", 0, 0, G_OPTION_ARG_NONE, &report.by_self,
         "Show a flat list, ordered by time without children", NULL},
        PLANNING_OPTIONS(planning),
        G_OPTION_ENTRY_NULL,
    };
    if (!command_parse(&report_command, options, &argc, &argv, error) ||
        !check_options(&report, error) ||
        (html_path && !output_check(html_path, inputs_paths(&inputs), error)))
        return 0;
    g_autoptr(Profile) profile = inputs_load(&inputs, error);
    g_autoptr(Plan) plan = profile ? planning_run(&planning, profile, error) : NULL;
    g_autoptr(GArray) panels =
        plan && html_path ? thread_panels(inputs_paths(&inputs), error) : NULL;
    if (panels)
        html_report_write(plan, (const HtmlPanel *)panels->data, html_path, error);
    else if (plan && !html_path)
        print_report(plan, &report);
    return EXIT_SUCCESS;
}

const Command report_command = {
    .name = "report",
    .summary = "Show where the time went, by function and loop",
    .description =
        "Each row is a function or a loop in its calling context, with its share of the\n"
        "whole run and, for a loop, its verdict.",
    .examples = "kremperf report --depth 4\n"
                "kremperf report --self --only solve\n"
                "kremperf report --html report.html --cores 32\n",
    .run = run_report,
};
