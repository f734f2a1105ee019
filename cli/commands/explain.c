/* `kremperf explain`: everything known about one region. */
#include "cli/duration.h"
#include "cli/inputs.h"
#include "cli/plan/shared_view.h"
#include "cli/plan/text.h"
#include "planner/advising.h"
#include "planner/leftovers.h"
#include "planner/lookup.h"
#include "planner/planning.h"
#include "planner/shared.h"
#include "planner/wording.h"
#include "profile/source.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_CONTEXTS = 6, MOST_CALLERS = 4, MOST_SOURCE_LINES = 60, MOST_OTHER_MATCHES = 5 };

extern const Command explain_command;

static void print_heading(const char *title)
{
    putchar('\n');
    layout_line(0, STYLE_BOLD, "%s", title);
}

#define add_fact(layout, name, ...) \
    (layout_cell(layout, STYLE_DIM, name), layout_cell(layout, STYLE_PLAIN, __VA_ARGS__))

static void add_time_facts(Layout *layout, const Plan *plan, const Candidate *candidate)
{
    const Cost *total = &candidate->total;
    const Context *context = survey_context(plan->survey, candidate->region);
    g_autofree char *seconds = duration_format(total->seconds);
    g_autofree char *entry = duration_format(candidate->region->total.seconds / context->entries);
    add_fact(layout, "time", "%s, %.1f%% of the run, %" G_GUINT64_FORMAT " samples", seconds,
             100 * profile_share(plan->profile, total->seconds), total->samples);
    if (!context->entries_are_guessed)
        add_fact(layout, "entries", "about %.0f, of %s each", context->entries, entry);
    g_autofree char *misses = g_strdup_printf(", %.3g cache misses", total->cache_misses);
    if (total->cycles > 0 && total->instructions > 0)
        add_fact(layout, "counters", "%.2f instructions a cycle%s",
                 total->instructions / total->cycles, total->cache_misses > 0 ? misses : "");
}

static void print_facts(const Plan *plan, const Candidate *candidate)
{
    const Finding *finding = &candidate->finding;
    g_autofree char *evidence = wording_evidence(finding);
    Layout *layout = layout_new("ll");
    layout_cell(layout, STYLE_DIM, "verdict");
    layout_cell(layout, plan_text_verdict_style(finding->verdict), "%s",
                verdict_name(finding->verdict));
    if (evidence)
        add_fact(layout, "evidence", "%s%s", evidence,
                 finding->evidence > EVIDENCE_PROVED ? "; it holds for the input that was run"
                                                     : "");
    add_time_facts(layout, plan, candidate);
    if (isfinite(finding->trip_count))
        add_fact(layout, "trip count", "%.0f", finding->trip_count);
    if (isfinite(finding->self_parallelism))
        add_fact(layout, "self-parallelism", "%.1f", finding->self_parallelism);
    if (isfinite(finding->critical_cycles))
        add_fact(layout, "critical path", "%.0f cycles an iteration, by latency",
                 finding->critical_cycles);
    if (finding->recurrence_cycles > 0)
        add_fact(layout, "carried chain", "%.1f cycles an iteration, by latency",
                 finding->recurrence_cycles);
    if (fabs(finding->imbalance) > 0.1)
        add_fact(layout, "imbalance", "%s iterations do more work",
                 finding->imbalance > 0 ? "later" : "earlier");
    layout_print(layout, 2);
}

/* A carried verdict's reason is its blocking dependences, which have their own section. */
static void print_reason(const Candidate *candidate)
{
    const Finding *finding = &candidate->finding;
    if (verdict_is_carried(finding->verdict) && finding_first_blocker(finding))
        return;
    g_autofree char *reason = wording_reason(finding, &candidate->region->site);
    print_heading("Why");
    layout_paragraph(2, STYLE_PLAIN, "%s", reason);
}

static void print_dependences(const Candidate *candidate)
{
    const char *title = "Blocking dependences";
    g_autoptr(GHashTable) said = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < finding_dependence_count(&candidate->finding); i++) {
        const Dependence *dependence = finding_dependence(&candidate->finding, i);
        if (!dependence_blocks(dependence))
            continue;
        if (title)
            print_heading(g_steal_pointer(&title));
        char *text = wording_dependence(dependence, candidate->region->site.file);
        if (g_hash_table_add(said, text))
            layout_paragraph(2, STYLE_PLAIN, "%s", text);
    }
}

static void print_shared(const Plan *plan, const Candidate *candidate)
{
    if (candidate->region->site.kind != REGION_LOOP)
        return;
    g_auto(SharedList) list = shared_list(plan, candidate);
    if (!list.things->len)
        return;
    print_heading("What its iterations share");
    shared_view_print(&list, 2);
}

static void print_chain(const Finding *finding)
{
    print_heading("Carried chain");
    if (!finding->chain || !finding->chain->len) {
        layout_line(2, STYLE_PLAIN, "The analysis kept no chain of instructions for this region.");
        return;
    }
    Layout *layout = layout_new("rrrl");
    layout_header(layout, "address|line|cycles|instruction");
    for (guint i = 0; i < finding->chain->len; i++) {
        const ChainLink *link = &g_array_index(finding->chain, ChainLink, i);
        layout_cell(layout, STYLE_DIM, "%" G_GINT64_MODIFIER "x", link->address);
        plan_text_count_cell(layout, link->line ? link->line : NAN);
        plan_text_count_cell(layout, link->cycles);
        layout_cell(layout, STYLE_PLAIN, "%s", link->text ? link->text : "?");
    }
    layout_print(layout, 2);
}

static bool is_blocking_line(const Finding *finding, const char *file, int line)
{
    for (guint i = 0; i < finding_dependence_count(finding); i++) {
        const Dependence *dependence = finding_dependence(finding, i);
        if (dependence_blocks(dependence) &&
            ((dependence->source.file == file && dependence->source.line == line) ||
             (dependence->sink.file == file && dependence->sink.line == line)))
            return true;
    }
    return false;
}

static double line_seconds(const Profile *profile, const char *file, int line)
{
    double seconds = 0;
    for (guint i = 0; i < profile->lines->len; i++) {
        const LineCost *cost = &g_array_index(profile->lines, LineCost, i);
        seconds += cost->file == file && cost->line == line ? cost->seconds : 0;
    }
    return seconds;
}

/* A function's end is not recorded, so its text is shown as far as its sampled loops reach. */
static int last_line(const Region *region)
{
    int last = MAX(region->site.line, region->site.end_line);
    for (const Region *child = region->first_child; child; child = child->next_sibling)
        if (child->site.kind == REGION_LOOP && child->site.file == region->site.file)
            last = MAX(last, child->site.end_line);
    return last;
}

static void print_source(const Profile *profile, const Candidate *candidate)
{
    const Site *site = &candidate->region->site;
    const SourceFile *source = source_find(profile, site->file);
    if (!site->file || !site->line)
        return;
    print_heading(site->file);
    if (!source) {
        layout_line(2, STYLE_DIM, "The profile does not hold this file's text.");
        return;
    }
    if (source->is_stale)
        layout_line(2, STYLE_YELLOW,
                    "This is not the text that was built, so its lines may be wrong.");
    g_auto(GStrv) lines = source_lines(source);
    int last = MIN(last_line(candidate->region), (int)g_strv_length(lines));
    for (int line = site->line; line <= MIN(last, site->line + MOST_SOURCE_LINES); line++) {
        double share = profile_share(profile, line_seconds(profile, site->file, line));
        g_autofree char *percent =
            share > 0 ? g_strdup_printf("%.1f%%", 100 * share) : g_strdup("");
        bool blocks = is_blocking_line(&candidate->finding, site->file, line);
        layout_line(0, blocks ? STYLE_RED : STYLE_PLAIN, "%7s %5d %c %s", percent, line,
                    blocks ? '>' : '|', lines[line - 1]);
    }
    if (last > site->line + MOST_SOURCE_LINES)
        layout_line(2, STYLE_DIM, "... and on to line %d", last);
}

static char *describe_callers(const Region *region)
{
    GString *text = g_string_new(NULL);
    int listed = 0;
    for (region = region->parent; region->parent && listed < MOST_CALLERS;
         region = region->parent) {
        const Site *site = &region->site;
        g_autofree char *name =
            site->kind == REGION_LOOP ? lookup_location(site) : plan_text_function(site);
        g_string_append_printf(text, "%s%s", listed++ ? " < " : "", name);
    }
    return g_string_free(text, FALSE);
}

static void print_contexts(const Profile *profile, const Candidate *candidate)
{
    print_heading("Reached from");
    Layout *layout = layout_new("rll");
    for (guint i = 0; i < MIN(candidate->contexts->len, MOST_CONTEXTS); i++) {
        const Region *region = g_ptr_array_index(candidate->contexts, i);
        Verdict verdict = region->finding.verdict;
        g_autofree char *callers = describe_callers(region);
        layout_cell(layout, STYLE_PLAIN, "%.1f%%",
                    100 * profile_share(profile, region->total.seconds));
        layout_cell(layout, plan_text_verdict_style(verdict), "%s", verdict_name(verdict));
        layout_cell(layout, STYLE_PLAIN, "%s", callers);
    }
    layout_print(layout, 2);
    if (candidate->contexts->len > MOST_CONTEXTS)
        layout_line(2, STYLE_DIM, "... and %u more", candidate->contexts->len - MOST_CONTEXTS);
}

static void print_loops_inside(const Plan *plan, const Candidate *candidate)
{
    const Region *top = candidate->region;
    bool has_heading = false;
    for (const Region *region = region_next(top, top, true); region;
         region = region_next(region, top, region->site.kind != REGION_LOOP)) {
        if (region->site.kind != REGION_LOOP || region->total.seconds < top->total.seconds / 50)
            continue;
        if (!has_heading)
            print_heading("Loops inside");
        has_heading = true;
        g_autofree char *location = lookup_location(&region->site);
        layout_line(2, STYLE_PLAIN, "%5.1f%%  %s, %s",
                    100 * profile_share(plan->profile, region->total.seconds), location,
                    verdict_name(region->finding.verdict));
    }
}

static void print_advice(const Plan *plan, Candidate *candidate)
{
    const Step *step = plan_step_of(plan, candidate);
    print_heading("Plan");
    if (step) {
        layout_line(2, STYLE_PLAIN, "Step %td for %d cores, which brings the program to %.2fx:",
                    step - (const Step *)plan->steps->data + 1, plan->scenario.cores,
                    step->forecast.speedup);
        plan_text_print_edit(step->pragma, step->change, step->note);
        return;
    }
    g_autofree char *why = leftovers_why(plan, candidate);
    layout_paragraph(2, STYLE_PLAIN, "Not planned for %d cores: %s.", plan->scenario.cores, why);
    if (verdict_is_carried(candidate->finding.verdict)) {
        plan_advise(plan, candidate);
        plan_text_print_edit(NULL, candidate->advice.change, NULL);
    }
}

static void print_other_matches(const GPtrArray *matches)
{
    print_heading("Also named so");
    for (guint i = 1; i < MIN(matches->len, MOST_OTHER_MATCHES + 1); i++) {
        const Candidate *other = g_ptr_array_index(matches, i);
        g_autofree char *location = lookup_location(&other->region->site);
        g_autofree char *function = plan_text_function(&other->region->site);
        layout_line(2, STYLE_PLAIN, "%s in %s, %s", location, function,
                    verdict_name(other->finding.verdict));
    }
}

static void print_explanation(const Plan *plan, Candidate *candidate, bool wants_chain)
{
    const Site *site = &candidate->region->site;
    g_autofree char *location = lookup_location(site);
    layout_line(0, STYLE_BOLD, "%s: %s %s", location,
                site->kind == REGION_LOOP ? "loop in" : "function",
                site->function ? site->function : "?");
    print_facts(plan, candidate);
    print_reason(candidate);
    print_dependences(candidate);
    print_shared(plan, candidate);
    if (wants_chain)
        print_chain(&candidate->finding);
    print_source(plan->profile, candidate);
    print_loops_inside(plan, candidate);
    if (candidate->region->parent->parent)
        print_contexts(plan->profile, candidate);
    print_advice(plan, candidate);
}

static int run_explain(int argc, char **argv, GError **error)
{
    g_auto(Inputs) inputs = {0};
    g_auto(Planning) planning = {0};
    gboolean wants_chain = FALSE;
    const GOptionEntry options[] = {
        INPUT_OPTIONS(inputs),
        {"asm", 0, 0, G_OPTION_ARG_NONE, &wants_chain, "Show the instructions of the carried chain",
         NULL},
        PLANNING_OPTIONS(planning),
        G_OPTION_ENTRY_NULL,
    };
    if (!command_parse(&explain_command, options, &argc, &argv, error))
        return 0;
    if (argc != 2)
        return command_misuse(error, "name one region: a plan rank, FILE:LINE or a function");
    g_autoptr(Profile) profile = inputs_load(&inputs, error);
    g_autoptr(Plan) plan = profile ? planning_run(&planning, profile, error) : NULL;
    g_autoptr(GPtrArray) matches = plan ? plan_lookup(plan, argv[1], false, error) : NULL;
    if (!matches)
        return 0;
    print_explanation(plan, g_ptr_array_index(matches, 0), wants_chain);
    if (matches->len > 1)
        print_other_matches(matches);
    return EXIT_SUCCESS;
}

const Command explain_command = {
    .name = "explain",
    .arguments = "REGION",
    .summary = "Show one region's source, evidence and dependences",
    .description =
        "REGION is a rank in the plan, FILE:LINE or a function. A rank refers to the plan\n"
        "that the same options give.",
    .examples = "kremperf explain 1\n"
                "kremperf explain --asm filter.c:42\n"
                "kremperf explain --cilk merge_sort\n",
    .run = run_explain,
};
