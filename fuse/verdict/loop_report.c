#include "fuse/verdict/loop_report.h"

#include "fuse/source/loop_statement.h"
#include "fuse/verdict/conclusion.h"
#include "static/analysis.h"

/* Every function is looked at here, not only the hot ones, so each may copy in less. */
enum { STATIC_BUDGET = 2000, MAX_LISTED_ACCESSES = 64 };

static void clear_report(gpointer data)
{
    LoopReport *report = data;
    finding_clear(&report->finding);
    g_ptr_array_unref(report->inductions);
    g_ptr_array_unref(report->accesses);
}

static void list_inductions(LoopAnalysis *analysis, GPtrArray *texts)
{
    Instance *instance = analysis->instance;
    for (guint i = 0; analysis->recurrences && i < analysis->recurrences->len; i++) {
        const Recurrence *found = &g_array_index(analysis->recurrences, Recurrence, i);
        const Induction *induction = instance_induction(instance, found->phi);
        if (found->loop != instance->loop || found->kind != RECURRENCE_INDUCTION ||
            !induction->is_induction)
            continue;
        g_autofree char *holder =
            variable_text(instance->graph, graph_value(instance->graph, found->phi)->variable);
        g_autofree char *start = form_text(instance->graph, &induction->start);
        g_autofree char *step = form_text(instance->graph, &induction->step);
        g_ptr_array_add(
            texts, g_strdup_printf("v%d in %s, from %s by %s", found->phi, holder, start, step));
    }
}

static void list_accesses(LoopAnalysis *analysis, GPtrArray *texts)
{
    Instance *instance = analysis->instance;
    for (int i = 0; i < (int)analysis->sites->len && texts->len < MAX_LISTED_ACCESSES; i++) {
        const AccessSite *site = site_at(analysis->sites, i);
        if (!site->value || instance_loop_of(instance, site->value) != instance->loop)
            continue;
        g_autofree char *address = form_text(instance->graph, &site->address);
        g_autofree char *size = site->size < UNBOUNDED
                                    ? g_strdup_printf("%" G_GINT64_FORMAT " bytes", site->size)
                                    : g_strdup("a run");
        const char *name = describe_site(analysis, site);
        g_ptr_array_add(texts,
                        g_strdup_printf("%s %s at %s%s%s", site->is_write ? "writes" : "reads",
                                        size, address, name ? " in " : "", name ? name : ""));
    }
}

static LoopReport report_loop(const Graph *graph, SourceCache *sources, const Cfg *cfg,
                              int cfg_loop)
{
    LoopReport report = {.source = loop_source_find(sources, cfg, cfg_loop),
                         .depth = cfg->forest->loops[cfg_loop].depth,
                         .inductions = g_ptr_array_new_with_free_func(g_free),
                         .accesses = g_ptr_array_new_with_free_func(g_free)};
    LoopStatement statement = loop_statement_find(sources, cfg, cfg_loop, &report.source);
    g_autoptr(LoopAnalysis) analysis = NULL;
    g_autoptr(LoopModel) model = loop_model_new(graph, cfg_loop, &statement, &analysis);
    if (analysis) {
        list_inductions(analysis, report.inductions);
        list_accesses(analysis, report.accesses);
    }
    report.unrolling = model->unrolling.factor;
    report.finding = loop_conclude(
        &(LoopEvidence){1, model, &(SampledEntries){.whole_clean = 0}, NULL, NULL}, 1);
    return report;
}

GArray *loop_reports_new(CfgCache *cfgs, SourceCache *sources, const Cfg *cfg, char **graph_as_text)
{
    GArray *reports = g_array_new(false, false, sizeof(LoopReport));
    g_array_set_clear_func(reports, clear_report);
    if (cfg->forest->loop_count == 0 && !graph_as_text)
        return reports;
    Graph *graph = graph_new(cfg, &(InliningRequest){.cfgs = cfgs, .budget = STATIC_BUDGET}, NULL);
    for (int loop = 0; loop < cfg->forest->loop_count; loop++) {
        if (cfg->blocks[cfg->forest->loops[loop].header].is_copy)
            continue;
        LoopReport report = report_loop(graph, sources, cfg, loop);
        g_array_append_val(reports, report);
    }
    if (graph_as_text)
        *graph_as_text = graph_text(graph);
    graph_free(graph);
    return reports;
}
