/* Notes, colour, progress and escaping for the terminal. */
#include "cli/terminal.h"

#include <unistd.h>

enum { PROGRESS_DELAY_MICROSECONDS = 500000, PROGRESS_INTERVAL_MICROSECONDS = 100000 };

#define ERASE_LINE "\r\033[K"

static bool is_harmless(gunichar character)
{
    return character == '\t' || g_unichar_isprint(character);
}

char *terminal_safe(const char *text)
{
    GString *safe = g_string_new(NULL);
    while (text && *text) {
        gunichar character = g_utf8_get_char_validated(text, -1);
        if (g_unichar_validate(character) && is_harmless(character)) {
            g_string_append_unichar(safe, character);
            text = g_utf8_next_char(text);
        } else {
            g_string_append_printf(safe, "\\x%02x", (unsigned char)*text++);
        }
    }
    return g_string_free(safe, FALSE);
}

int terminal_width(const char *text)
{
    int width = 0;
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar character = g_utf8_get_char(text);
        if (!g_unichar_iszerowidth(character))
            width += g_unichar_iswide(character) ? 2 : 1;
    }
    return width;
}

void terminal_note(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autofree char *message = g_strdup_vprintf(format, values);
    va_end(values);

    g_auto(GStrv) lines = g_strsplit(message, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_autofree char *safe = terminal_safe(*line);
        fprintf(stderr, "%s%s\n", line == lines ? "kremperf: " : "", safe);
    }
}

static bool takes_escapes(FILE *stream)
{
    return isatty(fileno(stream)) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

const char *terminal_style(FILE *stream, Style style)
{
    static const char *const sequences[] = {
        [STYLE_PLAIN] = "\033[0m", [STYLE_BOLD] = "\033[1m",   [STYLE_DIM] = "\033[2m",
        [STYLE_RED] = "\033[31m",  [STYLE_GREEN] = "\033[32m", [STYLE_YELLOW] = "\033[33m",
        [STYLE_CYAN] = "\033[36m",
    };
    const char *no_colour = g_getenv("NO_COLOR");
    return (no_colour && *no_colour) || !takes_escapes(stream) ? "" : sequences[style];
}

Progress progress_start(const char *label)
{
    gint64 first = g_get_monotonic_time() + PROGRESS_DELAY_MICROSECONDS;
    return (Progress){label, takes_escapes(stderr) ? first : G_MAXINT64, false};
}

void progress_update(Progress *progress, guint64 done, guint64 total)
{
    gint64 now = g_get_monotonic_time();
    if (now < progress->next_microseconds)
        return;
    progress->next_microseconds = now + PROGRESS_INTERVAL_MICROSECONDS;
    progress->shown = true;
    if (total > 0)
        fprintf(stderr, ERASE_LINE "%s: %.0f%%", progress->label,
                100.0 * (double)done / (double)total);
    else
        fprintf(stderr, ERASE_LINE "%s: %" G_GUINT64_FORMAT, progress->label, done);
}

void progress_finish(Progress *progress)
{
    if (progress->shown)
        fputs(ERASE_LINE, stderr);
    progress->shown = false;
}
