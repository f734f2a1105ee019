/* Lengths of time as people type and read them. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Reads a positive time such as "90", "1.5s", "250ms", "10m", "1h30m", "7d" or "2w". A bare
 * number is seconds. `option` names the argument in the error. */
bool duration_parse(const char *option, const char *text, double *seconds, GError **error);
/* Three significant digits and a unit, such as "12.5 ms"; "?" for NAN. The caller frees it. */
char *duration_format(double seconds);
