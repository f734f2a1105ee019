/* Lost-cycle bars and scaling curves. */
#include "cli/threads/panels.h"

#include "cli/duration.h"
#include "cli/threads/svg.h"
#include "cli/threads/timeline_panel.h"
#include "cli/threads/view.h"
#include "planner/threads/scaling.h"

#include <math.h>

enum { CHARGE_ROWS = 3, MODEL_REACH = 8 };
static const double least_labelled_share = 0.06;

static void append_segment(GString *markup, const char *key, const char *name, double share)
{
    if (!(share >= THREADS_LEAST_SHARE))
        return;
    svg_append(markup, "<span class='%s' style='width:%.2f%%' title='%s: %.1f%%'>", key,
               100 * share, name, 100 * share);
    if (share >= least_labelled_share)
        svg_append(markup, "%.0f%%", 100 * share);
    g_string_append(markup, "</span>");
}

static void append_bar(GString *markup, const LostCycles *cycles)
{
    g_autofree char *time = duration_format(cycles->seconds);
    svg_append(markup,
               "<tr><td class='number'>%d</td><td class='number'>%s</td><td class='stack'><div>",
               cycles->cores, time);
    append_segment(markup, "work", "useful work", cycles->useful);
    for (Loss loss = 0; loss < LOSS_COUNT; loss++)
        append_segment(markup, loss_key(loss), loss_name(loss), cycles->lost[loss]);
    g_string_append(markup, "</div></td></tr>");
}

static void append_charges(GString *markup, const LostCycles *cycles)
{
    svg_append(markup, "<h3>Losses on %d cores</h3><table>", cycles->cores);
    for (Loss loss = 0; loss < LOSS_COUNT; loss++) {
        for (guint i = 0; i < MIN(cycles->charges[loss]->len, CHARGE_ROWS); i++) {
            const Charge *charge = &g_array_index(cycles->charges[loss], Charge, i);
            g_autofree char *place = place_describe(&charge->place);
            if (charge->amount >= THREADS_LEAST_SHARE)
                svg_append(markup,
                           "<tr><td class='number'>%.1f%%</td><td><span class='badge "
                           "%s'>%s</span></td><td>%s</td></tr>",
                           100 * charge->amount, loss_key(loss), loss_name(loss), place);
        }
    }
    g_string_append(markup, "</table>");
}

static void append_curve(GString *markup, const GArray *curve)
{
    if (curve->len == 0)
        return;
    const CurvePoint *points = (const CurvePoint *)curve->data;
    int most_cores = points[curve->len - 1].cores;
    ScalingChart chart = {most_cores, points[0].seconds / most_cores, points[0].seconds};
    for (guint i = 0; i < curve->len; i++)
        chart.most_seconds = fmax(chart.most_seconds, points[i].seconds);
    svg_chart_begin(markup, &chart, "Predicted time against cores");
    svg_append(markup,
               "<path class='ideal' d='M%.1f %.1fL%.1f %.1f'/><polyline class='forecast' points='",
               svg_chart_x(&chart, 1), svg_chart_y(&chart, points[0].seconds),
               svg_chart_x(&chart, most_cores), svg_chart_y(&chart, chart.least_seconds));
    for (guint i = 0; i < curve->len; i++)
        svg_append(markup, "%.1f,%.1f ", svg_chart_x(&chart, points[i].cores),
                   svg_chart_y(&chart, points[i].seconds));
    g_string_append(markup, "'/>");
    for (guint i = 0; i < curve->len; i++)
        svg_chart_point(markup, &chart, points[i].cores, points[i].seconds);
    g_string_append(markup, "</svg>");
}

static void append_lost_cycles(GString *markup, const ThreadRecording *recording)
{
    g_autoptr(LostCycles) cycles = lost_cycles_new(recording, NULL, recording->busy_threads);
    g_autoptr(Prospects) prospects = prospects_new(recording, cycles);
    g_string_append(markup,
                    "<div class='columns'><div><p><span class='badge work'>useful work</span>");
    for (Loss loss = 0; loss < LOSS_COUNT; loss++)
        if (!isnan(cycles->lost[loss]))
            svg_append(markup, " <span class='badge %s'>%s</span>", loss_key(loss),
                       loss_name(loss));
    g_string_append(markup,
                    "</p><table><tr><th class='number'>cores</th><th class='number'>time</th>"
                    "<th>cores &times; time</th></tr>");
    for (guint i = 0; i < prospects->curve->len; i++) {
        int cores = g_array_index(prospects->curve, CurvePoint, i).cores;
        g_autoptr(LostCycles) fewer =
            cores < cycles->cores ? lost_cycles_new(recording, NULL, cores) : NULL;
        if (fewer)
            append_bar(markup, fewer);
    }
    append_bar(markup, cycles);
    g_string_append(markup, "</table>");
    append_charges(markup, cycles);
    for (guint i = 0; i < prospects->notes->len; i++)
        svg_append(markup, "<p class='muted'>%s</p>", (const char *)prospects->notes->pdata[i]);
    g_string_append(markup, "</div><div class='aside'>");
    append_curve(markup, prospects->curve);
    g_string_append(markup, "</div></div>");
}

/* It reaches past the recorded cores only where the model can. */
static ScalingChart frame_model(const ScalingModel *model)
{
    const ScalingPoint *points = (const ScalingPoint *)model->points->data;
    ScalingChart chart = {.least_seconds = INFINITY};
    for (guint i = 0; i < model->points->len; i++) {
        int far = points[i].cores * MODEL_REACH;
        far = scaling_can_predict(model, points[i].size, far, NULL) ? far : points[i].cores;
        double recorded = scaling_point_seconds(&points[i]);
        double predicted = scaling_predict(model, points[i].size, far).seconds;
        chart.most_cores = fmax(chart.most_cores, far);
        chart.least_seconds = fmin(chart.least_seconds, 0.9 * fmin(recorded, predicted));
        chart.most_seconds = fmax(chart.most_seconds, 1.1 * fmax(recorded, predicted));
    }
    return chart;
}

static void append_model_line(GString *markup, const ScalingModel *model, const ScalingChart *chart,
                              double size)
{
    double x = 0, y = 0;
    g_string_append(markup, "<polyline class='forecast' points='");
    for (int cores = 1; cores <= chart->most_cores; cores += 1 + cores / 16) {
        x = svg_chart_x(chart, cores);
        y = svg_chart_y(chart, scaling_predict(model, size, cores).seconds);
        svg_append(markup, "%.1f,%.1f ", x, y);
    }
    svg_append(markup, "'/><text x='%.1f' y='%.1f'>n = %g</text>", x + 8, y + 4, size);
}

static void append_formula(GString *markup, const char *name, const Formula *formula)
{
    g_autofree char *text = formula_text(formula);
    svg_append(markup, "<tr><td>%s</td><td><code>%s</code></td><td class='number'>%.1f%%</td></tr>",
               name, text, 100 * formula->error);
}

static void append_model(GString *markup, const ScalingModel *model)
{
    g_string_append(markup,
                    "<div class='columns'><div><table><tr><th>category</th><th>core-seconds</th>"
                    "<th class='number'>error</th></tr>");
    append_formula(markup, "useful work", &model->useful);
    for (Loss loss = 0; loss < LOSS_COUNT; loss++)
        if (model->is_known[loss])
            append_formula(markup, loss_name(loss), &model->lost[loss]);
    g_string_append(markup, "</table></div><div class='aside'>");
    ScalingChart chart = frame_model(model);
    svg_chart_begin(markup, &chart, "Recorded and modelled time against cores");
    const ScalingPoint *points = (const ScalingPoint *)model->points->data;
    for (guint i = 0; i < model->points->len; i++) {
        if (i == 0 || points[i].size != points[i - 1].size)
            append_model_line(markup, model, &chart, points[i].size);
        svg_chart_point(markup, &chart, points[i].cores, scaling_point_seconds(&points[i]));
    }
    g_string_append(markup, "</svg></div></div>");
}

static void clear_panel(void *panel)
{
    g_free((char *)((HtmlPanel *)panel)->markup);
}

static void add_panel(GArray *panels, const char *title, GString *markup)
{
    HtmlPanel panel = {title, g_strdup(markup->str)};
    g_array_append_val(panels, panel);
    g_string_truncate(markup, 0);
}

static bool is_wider(const ThreadRecording *recording, const ThreadRecording *other)
{
    if (!other || recording->busy_threads != other->busy_threads)
        return !other || recording->busy_threads > other->busy_threads;
    return recording->script->work > other->script->work;
}

/* Leaves `*widest` as it is for a profile without threads. */
static bool consider(const char *path, ThreadRecording **widest, GError **error)
{
    g_autoptr(ThreadTrace) trace = NULL;
    if (!thread_trace_load(path, &trace, error))
        return false;
    if (!trace)
        return true;
    Profile *profile = profile_load(path, NULL, error);
    if (!profile)
        return false;
    g_autoptr(ThreadRecording) recording = thread_recording_new(profile, g_steal_pointer(&trace));
    if (thread_recording_require_trace(recording, path, NULL) && is_wider(recording, *widest)) {
        thread_recording_free(*widest);
        *widest = g_steal_pointer(&recording);
    }
    return true;
}

GArray *thread_panels(const char *const *paths, GError **error)
{
    g_autoptr(ThreadRecording) widest = NULL;
    for (const char *const *path = paths; *path; path++)
        if (!consider(*path, &widest, error))
            return NULL;
    GArray *panels = g_array_new(TRUE, TRUE, sizeof(HtmlPanel));
    g_array_set_clear_func(panels, clear_panel);
    if (!widest)
        return panels;
    g_autoptr(GString) markup = g_string_new(NULL);
    append_lost_cycles(markup, widest);
    add_panel(panels, "Lost cycles", markup);
    timeline_panel_append(markup, widest);
    add_panel(panels, "Threads over time", markup);

    /* Profiles that make no model are still worth a report. */
    g_autoptr(GArray) points = paths[1] ? scaling_measure(paths, "n", NULL) : NULL;
    g_autoptr(ScalingModel) model = points ? scaling_fit(points, NULL) : NULL;
    if (model) {
        append_model(markup, model);
        add_panel(panels, "Scaling model", markup);
    }
    return panels;
}
