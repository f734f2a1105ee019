/* Parses and formats lengths of time. */
#include "cli/duration.h"

#include "cli/command.h"

#include <math.h>
#include <string.h>

typedef struct {
    const char *name;
    double seconds;
} TimeUnit;

/* The seconds in the unit that `*text` starts with, which is then skipped; NAN for no unit. */
static double take_unit(const char **text)
{
    static const TimeUnit units[] = {{"us", 1e-6}, {"ms", 1e-3}, {"min", 60},  {"s", 1},
                                     {"m", 60},    {"h", 3600},  {"d", 86400}, {"w", 604800}};
    for (size_t index = 0; index < G_N_ELEMENTS(units); index++) {
        if (g_str_has_prefix(*text, units[index].name)) {
            *text += strlen(units[index].name);
            return units[index].seconds;
        }
    }
    return NAN;
}

bool duration_parse(const char *option, const char *text, double *seconds, GError **error)
{
    const double longest_seconds = 100 * 365.25 * 86400;
    double total = 0;
    const char *rest = text;
    while (g_ascii_isdigit(*rest) || *rest == '.') {
        char *end = NULL;
        double number = g_ascii_strtod(rest, &end);
        if (end == rest)
            break;
        bool is_bare = rest == text && *end == '\0';
        rest = end;
        total += is_bare ? number : number * take_unit(&rest);
    }
    if (*rest != '\0' || !(total > 0 && total <= longest_seconds)) {
        command_misuse(error, "%s takes a time such as 500ms, 30s, 10m, 1h or 7d, not '%s'", option,
                       text);
        return false;
    }
    *seconds = total;
    return true;
}

char *duration_format(double seconds)
{
    static const struct {
        TimeUnit unit;
        double limit;
    } scales[] = {{{"ns", 1e-9}, 999.5}, {{"us", 1e-6}, 999.5}, {{"ms", 1e-3}, 999.5},
                  {{"s", 1}, 120},       {{"min", 60}, 120},    {{"h", 3600}, 48}};
    if (!isfinite(seconds))
        return g_strdup("?");
    if (seconds == 0)
        return g_strdup("0 s");
    for (size_t index = 0; index < G_N_ELEMENTS(scales); index++) {
        double count = seconds / scales[index].unit.seconds;
        if (fabs(count) < scales[index].limit)
            return g_strdup_printf("%.3g %s", count, scales[index].unit.name);
    }
    return g_strdup_printf("%.1f days", seconds / 86400);
}
