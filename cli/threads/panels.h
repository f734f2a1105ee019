/* What profiles recorded with --threads add to the HTML report. */
#pragma once

#include "cli/html_report.h"

/* An array of HtmlPanel that ends as html_report_write() wants. Its timeline is of the profile that
 * kept the most threads busy, and it has a scaling model if there are enough profiles for one. */
GArray *thread_panels(const char *const *paths, GError **error);
