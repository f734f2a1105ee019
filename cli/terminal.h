/* Text for people: notes, colour, progress, and names made safe to show. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

/* A copy in which control characters, direction overrides and invalid UTF-8 are spelled as
 * escapes, so that a symbol, path or source line cannot drive the terminal. Tabs are kept.
 * NULL gives "". The caller frees it. */
char *terminal_safe(const char *text);
/* The columns that safe text takes. */
int terminal_width(const char *text);

/* Writes "kremperf: " and a message to standard error, made safe apart from its newlines. */
void terminal_note(const char *format, ...) G_GNUC_PRINTF(1, 2);

typedef enum {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_RED,
    STYLE_GREEN,
    STYLE_YELLOW,
    STYLE_CYAN,
} Style;

/* The sequence that starts a style, or "" off a terminal and under NO_COLOR. */
const char *terminal_style(FILE *stream, Style style);

/* A line on standard error, shown only on a terminal and only once the work has taken a while. */
typedef struct {
    const char *label;
    gint64 next_microseconds;
    bool shown;
} Progress;

Progress progress_start(const char *label);
/* Cheap enough to call for every item. `total` is 0 where it is not known. */
void progress_update(Progress *progress, guint64 done, guint64 total);
void progress_finish(Progress *progress);
