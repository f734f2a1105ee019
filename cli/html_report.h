/* The report as one HTML file that needs no network. */
#pragma once

#include "planner/plan.h"

/* A further section of the page, drawn by its maker. The markup must have its text escaped
 * (g_markup_escape_text) and may hold no script. html/report.css has colours for both themes. */
typedef struct {
    const char *title;
    const char *markup;
} HtmlPanel;

/* `panels` ends with one whose title is NULL, or is NULL itself. */
bool html_report_write(const Plan *plan, const HtmlPanel *panels, const char *path, GError **error);
