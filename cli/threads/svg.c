/* Axes, points and escaping. */
#include "cli/threads/svg.h"

#include "cli/duration.h"

#include <math.h>

enum { WIDTH = 480, HEIGHT = 250, LEFT = 64, RIGHT = 410, TOP = 14, BOTTOM = 212, TIME_TICKS = 4 };

void svg_append(GString *markup, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_markup_vprintf_escaped(format, arguments);
    va_end(arguments);
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_string_append(markup, valid);
}

double svg_chart_x(const ScalingChart *chart, double cores)
{
    return LEFT + (RIGHT - LEFT) * log(cores) / log(fmax(2, chart->most_cores));
}

static double time_span(const ScalingChart *chart)
{
    return fmax(log(chart->most_seconds / chart->least_seconds), 0.1);
}

double svg_chart_y(const ScalingChart *chart, double seconds)
{
    return TOP + (BOTTOM - TOP) * log(chart->most_seconds / seconds) / time_span(chart);
}

void svg_chart_begin(GString *markup, const ScalingChart *chart, const char *label)
{
    svg_append(markup, "<svg class='chart' viewBox='0 0 %d %d' role='img' aria-label='%s'>", WIDTH,
               HEIGHT, label);
    for (int i = 0; i <= TIME_TICKS; i++) {
        double seconds = chart->most_seconds / exp(time_span(chart) * i / TIME_TICKS);
        double y = svg_chart_y(chart, seconds);
        g_autofree char *time = duration_format(seconds);
        svg_append(
            markup,
            "<path class='grid' d='M%d %.1fH%d'/><text x='%d' y='%.1f' text-anchor='end'>%s</text>",
            LEFT, y, RIGHT, LEFT - 8, y + 4, time);
    }
    for (int cores = 1; cores <= chart->most_cores; cores *= 2)
        svg_append(markup, "<text x='%.1f' y='%d' text-anchor='middle'>%d</text>",
                   svg_chart_x(chart, cores), BOTTOM + 18, cores);
    svg_append(markup, "<text x='%d' y='%d' text-anchor='middle'>cores</text>", (LEFT + RIGHT) / 2,
               HEIGHT - 4);
}

void svg_chart_point(GString *markup, const ScalingChart *chart, int cores, double seconds)
{
    g_autofree char *time = duration_format(seconds);
    svg_append(markup,
               "<circle class='point' cx='%.1f' cy='%.1f' r='3.5'><title>%s on %d</title></circle>",
               svg_chart_x(chart, cores), svg_chart_y(chart, seconds), time, cores);
}
