/* Small charts for the HTML report. html/report.css has their colours. */
#pragma once

#include <glib.h>

/* Appends markup, escaping each argument and mending invalid UTF-8. */
void svg_append(GString *markup, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Time against cores, both on logarithmic axes. */
typedef struct {
    double most_cores;
    double least_seconds, most_seconds;
} ScalingChart;

void svg_chart_begin(GString *markup, const ScalingChart *chart, const char *label);
double svg_chart_x(const ScalingChart *chart, double cores);
double svg_chart_y(const ScalingChart *chart, double seconds);
void svg_chart_point(GString *markup, const ScalingChart *chart, int cores, double seconds);
