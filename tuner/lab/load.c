#include "tuner/lab/load.h"

#include <glib.h>
#include <sched.h>
#include <unistd.h>

/* The fields of a line of /proc/stat. */
enum { FIELD_IDLE = 4, FIELD_IO_WAIT };

int load_core_count(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

double load_idle_seconds(void)
{
    g_autofree char *text = NULL;
    cpu_set_t cores;
    if (!g_file_get_contents("/proc/stat", &text, NULL, NULL) ||
        sched_getaffinity(0, sizeof cores, &cores) != 0)
        return 0;
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    double ticks = 0;
    for (char **line = lines; *line && g_str_has_prefix(*line, "cpu"); line++) {
        g_auto(GStrv) fields = g_strsplit(*line + 3, " ", -1);
        guint64 core = 0;
        if (g_strv_length(fields) > FIELD_IO_WAIT &&
            g_ascii_string_to_unsigned(*fields, 10, 0, CPU_SETSIZE - 1, &core, NULL) &&
            CPU_ISSET(core, &cores))
            ticks += g_ascii_strtod(fields[FIELD_IDLE], NULL) +
                     g_ascii_strtod(fields[FIELD_IO_WAIT], NULL);
    }
    return ticks / (double)sysconf(_SC_CLK_TCK);
}

void load_add(Load *load, double idle_before, double seconds, double processor_seconds)
{
    load->seconds += seconds;
    load->others_seconds +=
        seconds * load_core_count() - (load_idle_seconds() - idle_before) - processor_seconds;
}

double load_others(const Load *load)
{
    return load->seconds > 0 ? load->others_seconds / load->seconds : 0;
}
