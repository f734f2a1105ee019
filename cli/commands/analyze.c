/* kremperf analyze: what the machine code says of each loop, without a run. */
#include "cli/command.h"
#include "cli/document.h"
#include "cli/plan/json.h"
#include "cli/terminal.h"
#include "fuse/verdict/loop_report.h"

#include <inttypes.h>
#include <math.h>
#include <unistd.h>

extern const Command analyze_command;

typedef struct {
    char *function;
    gboolean is_json, shows_graph;
    json_t *loops;
    guint64 instructions, functions, loop_count;
} Analysis;

static void print_safely(const char *indent, const char *text)
{
    g_autofree char *safe = terminal_safe(text);
    printf("%s%s\n", indent, safe);
}

static void print_loop(const LoopReport *report)
{
    const Finding *finding = &report->finding;
    g_autofree char *indent = g_strnfill(2 * (size_t)report->depth + 2, ' ');
    g_autofree char *place =
        report->source.file ? g_strdup_printf("%s:%d, ", report->source.file, report->source.line)
                            : NULL;
    g_autofree char *title =
        g_strdup_printf("loop i%d at %s0x%" PRIx64 ": %s", report->depth, place ? place : "",
                        report->source.address, verdict_name(finding->verdict));
    print_safely(indent + 2, title);
    print_safely(indent, finding->reason);
    if (!isnan(finding->trip_count))
        printf("%s%.0f iterations\n", indent, finding->trip_count);
    if (report->unrolling > 1)
        printf("%sdoes %d iterations of the source at a time\n", indent, report->unrolling);
    if (!isnan(finding->critical_cycles))
        printf("%scritical path %.1f cycles, recurrence %.1f\n", indent, finding->critical_cycles,
               finding->recurrence_cycles);
    g_autofree char *label = g_strconcat(indent, "induction ", NULL);
    for (guint i = 0; i < report->inductions->len; i++)
        print_safely(label, report->inductions->pdata[i]);
    for (guint i = 0; i < report->accesses->len; i++)
        print_safely(indent, report->accesses->pdata[i]);
    for (guint i = 0; i < finding_dependence_count(finding); i++) {
        const Dependence *dependence = finding_dependence(finding, i);
        g_autofree char *distance = dependence->distance > 0 && dependence_blocks(dependence)
                                        ? g_strdup_printf(", distance %.0f", dependence->distance)
                                        : g_strdup("");
        g_autofree char *text =
            g_strdup_printf("%s: %s, line %d to %d%s", dependence_kind_name(dependence->kind),
                            dependence->name ? dependence->name : storage_name(dependence->storage),
                            dependence->source.line, dependence->sink.line, distance);
        print_safely(indent, text);
    }
}

static json_t *texts_json(const GPtrArray *texts)
{
    json_t *array = json_array();
    for (guint i = 0; i < texts->len; i++)
        json_array_append_new(array, document_text(texts->pdata[i]));
    return array;
}

static json_t *loop_json(const LoopReport *report, const char *function)
{
    const Finding *finding = &report->finding;
    return json_pack("{so so si sI si ss so so si so so so so so}", "function",
                     document_text(function), "file", document_text(report->source.file), "line",
                     report->source.line, "address", (json_int_t)report->source.address, "depth",
                     report->depth, "verdict", verdict_name(finding->verdict), "reason",
                     document_text(finding->reason), "trip_count",
                     document_number(finding->trip_count), "unrolling", report->unrolling,
                     "critical_cycles", document_number(finding->critical_cycles),
                     "recurrence_cycles", document_number(finding->recurrence_cycles), "inductions",
                     texts_json(report->inductions), "accesses", texts_json(report->accesses),
                     "dependences", plan_json_dependences(finding, report->source.file));
}

static bool is_wanted(const Analysis *analysis, const Symbol *symbol, const char *name)
{
    size_t length = analysis->function ? strlen(analysis->function) : 0;
    return !analysis->function || g_strcmp0(symbol->name, analysis->function) == 0 ||
           (g_str_has_prefix(name, analysis->function) && strchr("(. <", name[length]));
}

static void analyse_function(Analysis *analysis, CfgCache *cfgs, SourceCache *sources,
                             Binary *binary, const Symbol *symbol)
{
    g_autofree char *name = symbol->name ? symbol_demangle(symbol->name)
                                         : g_strdup_printf("0x%" PRIx64, symbol->address);
    const Cfg *cfg =
        is_wanted(analysis, symbol, name) ? cfg_cache_get(cfgs, binary, symbol->address) : NULL;
    if (!cfg || cfg->symbol->address != symbol->address)
        return;
    g_autofree char *graph = NULL;
    g_autoptr(GArray) reports =
        loop_reports_new(cfgs, sources, cfg, analysis->shows_graph ? &graph : NULL);
    analysis->functions++;
    analysis->instructions += cfg->instruction_count;
    analysis->loop_count += reports->len;
    if (!analysis->is_json && (reports->len || graph))
        print_safely("", name);
    for (guint i = 0; i < reports->len; i++) {
        if (analysis->is_json)
            json_array_append_new(analysis->loops,
                                  loop_json(&g_array_index(reports, LoopReport, i), name));
        else
            print_loop(&g_array_index(reports, LoopReport, i));
    }
    if (graph)
        fputs(graph, stdout);
}

static int run(int argc, char **argv, GError **error)
{
    g_autofree char *function = NULL;
    Analysis analysis = {0};
    const GOptionEntry options[] = {
        {"function", 'f', 0, G_OPTION_ARG_STRING, &function, "Analyse only this function", "NAME"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &analysis.is_json, "Print JSON", NULL},
        {"ssa", 0, 0, G_OPTION_ARG_NONE, &analysis.shows_graph, "Also print each function's values",
         NULL},
        G_OPTION_ENTRY_NULL,
    };
    if (!command_parse(&analyze_command, options, &argc, &argv, error))
        return 0;
    if (argc != 2)
        return command_misuse(error, "name one program or library to analyse");
    if (analysis.is_json && analysis.shows_graph)
        return command_misuse(error, "give --json or --ssa, not both");
    Binary *binary = binary_open(argv[1], error);
    if (!binary)
        return 0;
    analysis.function = function;
    analysis.loops = json_array();
    CfgCache *cfgs = cfg_cache_new();
    SourceCache *sources = source_cache_new();
    size_t count;
    const Symbol *functions = binary_functions(binary, &count);
    Progress progress = progress_start("analysing");
    for (size_t i = 0; i < count; i++) {
        if (analysis.is_json || !isatty(STDOUT_FILENO))
            progress_update(&progress, i, count);
        analyse_function(&analysis, cfgs, sources, binary, &functions[i]);
    }
    progress_finish(&progress);
    source_cache_free(sources);
    cfg_cache_free(cfgs);
    binary_close(binary);
    if (function && !analysis.functions)
        command_fail(error, "%s has no function named %s; `nm -C` lists the names", argv[1],
                     function);
    else if (analysis.is_json)
        document_print(json_pack("{si sI sI sO}", "schema", 1, "functions",
                                 (json_int_t)analysis.functions, "instructions",
                                 (json_int_t)analysis.instructions, "loops", analysis.loops));
    else
        printf("%" PRIu64 " loops in %" PRIu64 " functions of %" PRIu64 " instructions\n",
               analysis.loop_count, analysis.functions, analysis.instructions);
    json_decref(analysis.loops);
    return 0;
}

const Command analyze_command = {
    .name = "analyze",
    .arguments = "BINARY",
    .summary = "Show what the machine code says of each loop, without a run",
    .description = "Lists induction variables, addresses, dependences and latencies. Most loops\n"
                   "over pointers stay unknown here; a recording supplies their addresses.\n",
    .examples = "kremperf analyze ./prog\n"
                "kremperf analyze --function blur --ssa ./prog\n",
    .run = run,
};
