/* `kremperf model` for people, and for programs. */
#include "cli/threads/model_view.h"

#include "cli/document.h"
#include "cli/duration.h"
#include "cli/layout.h"

#include <math.h>

static void add_formula_row(Layout *layout, const char *name, const Formula *formula)
{
    layout_cell(layout, STYLE_PLAIN, "%s", name);
    if (!formula) {
        layout_cell(layout, STYLE_PLAIN, "%s", "");
        layout_cell(layout, STYLE_DIM, "not known");
        return;
    }
    g_autofree char *text = formula_text(formula);
    layout_cell(layout, STYLE_PLAIN, "%.1f%%", 100 * formula->error);
    layout_cell(layout, STYLE_BOLD, "%s", text);
}

static void add_time_row(Layout *layout, ScalingForecast forecast, double measured)
{
    g_autofree char *predicted_text = duration_format(forecast.seconds);
    g_autofree char *measured_text = duration_format(measured);
    layout_cell(layout, STYLE_PLAIN, "%.10g", forecast.size);
    layout_cell(layout, STYLE_PLAIN, "%d", forecast.cores);
    layout_cell(layout, STYLE_PLAIN, "%s", isnan(measured) ? "" : measured_text);
    layout_cell(layout, isnan(measured) ? STYLE_BOLD : STYLE_PLAIN, "%s", predicted_text);
    layout_cell(layout, STYLE_PLAIN, "%.0f%%", 100 * forecast.efficiency);
}

static void print_best(const ScalingModel *model, const ScalingForecast *best)
{
    g_autofree char *time = duration_format(best->seconds);
    g_autofree char *size = g_strdup_printf(" for n = %.10g", best->size);
    const char *caveat = "";
    if (!scaling_can_predict(model, best->size, SCALING_MOST_CORES, NULL))
        caveat = " That is of the counts recorded; a third would let it look further.";
    else if (best->cores > 0.9 * SCALING_MOST_CORES)
        caveat = " The time is still falling there.";
    layout_paragraph(0, STYLE_PLAIN, "Best core count%s: %d, taking %s at %.0f%% efficiency.%s",
                     model->size_count > 1 ? size : "", best->cores, time, 100 * best->efficiency,
                     caveat);
}

void model_view_print(const ModelView *view)
{
    const ScalingModel *model = view->model;
    Layout *formulas = layout_new("lrl");
    layout_header(formulas, "category|error|core-seconds");
    add_formula_row(formulas, "useful work", &model->useful);
    for (Loss loss = 0; loss < LOSS_COUNT; loss++)
        add_formula_row(formulas, loss_name(loss),
                        model->is_known[loss] ? &model->lost[loss] : NULL);
    layout_print(formulas, 0);
    layout_paragraph(0, STYLE_DIM,
                     "Time is their sum over p. The error is at points left out of the fit, as a "
                     "share of cores x time.");

    Layout *times = layout_new("rrrrr");
    layout_header(times, "n|p|recorded|model|efficiency");
    for (guint i = 0; i < model->points->len; i++) {
        const ScalingPoint *point = &g_array_index(model->points, ScalingPoint, i);
        add_time_row(times, scaling_predict(model, point->size, point->cores),
                     scaling_point_seconds(point));
    }
    for (guint i = 0; i < view->forecasts->len; i++)
        add_time_row(times, g_array_index(view->forecasts, ScalingForecast, i), NAN);
    putchar('\n');
    layout_print(times, 0);
    putchar('\n');
    for (guint i = 0; i < view->best->len; i++)
        print_best(model, &g_array_index(view->best, ScalingForecast, i));
}

static json_t *formula_json(const Formula *formula)
{
    json_t *terms = json_array();
    for (int i = 0; i < formula->term_count; i++) {
        g_autofree char *term = formula_term_text(&formula->terms[i]);
        json_array_append_new(terms, json_pack("{s:o, s:s}", "coefficient",
                                               document_number(formula->terms[i].coefficient),
                                               "term", *term ? term : "1"));
    }
    g_autofree char *text = formula_text(formula);
    return json_pack("{s:s, s:o, s:o}", "formula", text, "terms", terms, "error",
                     document_number(formula->error));
}

static json_t *forecast_json(ScalingForecast forecast)
{
    return json_pack("{s:o, s:i, s:o, s:o}", "n", document_number(forecast.size), "p",
                     forecast.cores, "seconds", document_number(forecast.seconds), "efficiency",
                     document_number(forecast.efficiency));
}

static json_t *forecasts_json(const GArray *forecasts)
{
    json_t *list = json_array();
    for (guint i = 0; i < forecasts->len; i++)
        json_array_append_new(list, forecast_json(g_array_index(forecasts, ScalingForecast, i)));
    return list;
}

json_t *model_view_json(const ModelView *view)
{
    const ScalingModel *model = view->model;
    json_t *lost = json_object(), *points = json_array();
    for (Loss loss = 0; loss < LOSS_COUNT; loss++)
        json_object_set_new(lost, loss_key(loss),
                            model->is_known[loss] ? formula_json(&model->lost[loss]) : json_null());
    for (guint i = 0; i < model->points->len; i++) {
        const ScalingPoint *point = &g_array_index(model->points, ScalingPoint, i);
        json_t *row = forecast_json(scaling_predict(model, point->size, point->cores));
        json_object_set_new(row, "recorded_seconds", document_number(scaling_point_seconds(point)));
        json_array_append_new(points, row);
    }
    return json_pack("{s:i, s:o, s:o, s:o, s:o, s:o}", "schema", 1, "useful",
                     formula_json(&model->useful), "lost", lost, "points", points, "predictions",
                     forecasts_json(view->forecasts), "best", forecasts_json(view->best));
}
