/* Reads the state of a running process from /proc. */
#include "sampler/process_scan.h"

#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

static char *read_thread_file(pid_t pid, pid_t tid, const char *name, GError **error)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/%s", pid, tid, name);
    char *text = NULL;
    g_file_get_contents(path, &text, NULL, error);
    return text;
}

GArray *process_threads(pid_t pid)
{
    GArray *threads = g_array_new(false, false, sizeof(pid_t));
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        pid_t tid = (pid_t)g_ascii_strtoll(name, NULL, 10);
        g_array_append_val(threads, tid);
    }
    return threads;
}

GArray *process_children(pid_t pid)
{
    GArray *children = g_array_new(false, false, sizeof(pid_t));
    g_autoptr(GArray) threads = process_threads(pid);
    for (guint i = 0; i < threads->len; i++) {
        g_autofree char *list =
            read_thread_file(pid, g_array_index(threads, pid_t, i), "children", NULL);
        char *next = list;
        for (pid_t child; next && (child = (pid_t)g_ascii_strtoll(next, &next, 10)) > 0;)
            g_array_append_val(children, child);
    }
    return children;
}

GArray *process_family(pid_t pid)
{
    GArray *family = g_array_new(false, false, sizeof(pid_t));
    g_array_append_val(family, pid);
    for (guint i = 0; i < family->len; i++) {
        g_autoptr(GArray) children = process_children(g_array_index(family, pid_t, i));
        for (guint child = 0; child < children->len; child++) {
            if (g_array_index(children, pid_t, child) != getpid())
                g_array_append_val(family, g_array_index(children, pid_t, child));
        }
    }
    return family;
}

/* A line reads "start-end permissions offset major:minor inode path". */
static bool parse_executable_mapping(char *line, MappingEvent *mapping)
{
    mapping->start = g_ascii_strtoull(line, &line, 16);
    if (*line != '-')
        return false;
    mapping->length = g_ascii_strtoull(line + 1, &line, 16) - mapping->start;
    if (strlen(line) < strlen(" rwxp ") || line[3] != 'x')
        return false;
    mapping->file_offset = g_ascii_strtoull(line + strlen(" rwxp"), &line, 16);
    uint64_t major = g_ascii_strtoull(line, &line, 16);
    if (*line != ':')
        return false;
    uint64_t minor = g_ascii_strtoull(line + 1, &line, 16);
    mapping->device = makedev(major, minor);
    mapping->inode = g_ascii_strtoull(line, &line, 10);
    line += strspn(line, " ");
    mapping->path = *line ? line : "//anon";
    return true;
}

/* The executable goes first, as it does after a real exec. */
static void announce_mappings(Event *event, const char *maps, const EventSink *sink)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", event->tid);
    g_autofree char *executable = g_file_read_link(link, NULL);
    g_auto(GStrv) lines = g_strsplit(maps, "\n", -1);
    event->kind = EVENT_MAPPING;
    for (int pass = 0; pass < 2; pass++) {
        for (char **line = lines; *line; line++) {
            event->mapping = (MappingEvent){0};
            if (parse_executable_mapping(*line, &event->mapping) &&
                (g_strcmp0(event->mapping.path, executable) == 0) == (pass == 0))
                event_deliver(sink, event);
        }
    }
}

bool process_announce_mappings(pid_t pid, const EventSink *sink, GError **error)
{
    g_autoptr(GArray) threads = process_threads(pid);
    /* A main thread that has ended shows no mappings, so any other is asked. */
    for (guint i = 0; i < threads->len; i++) {
        pid_t tid = g_array_index(threads, pid_t, i);
        g_autofree char *maps = read_thread_file(pid, tid, "maps", NULL);
        if (maps && *maps) {
            Event event = {.pid = pid, .tid = tid, .cpu = -1, .time_ns = event_clock_ns()};
            announce_mappings(&event, maps, sink);
            return true;
        }
    }
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_ACCES,
                "cannot read /proc/%d/maps: the process has ended, or is another user's", pid);
    return false;
}

static bool thread_has_ended(pid_t pid, pid_t tid)
{
    g_autofree char *status = read_thread_file(pid, tid, "status", NULL);
    return !status || strstr(status, "\nState:\tZ");
}

bool process_announce(pid_t pid, const EventSink *sink, GError **error)
{
    g_autofree char *name = read_thread_file(pid, pid, "comm", error);
    if (!name)
        return false;
    Event event = {
        .kind = EVENT_NAME, .pid = pid, .tid = pid, .cpu = -1, .time_ns = event_clock_ns()};
    event.name = (NameEvent){.name = g_strchomp(name), .is_exec = true};
    event_deliver(sink, &event);

    g_autoptr(GArray) threads = process_threads(pid);
    event.kind = EVENT_FORK;
    event.fork = (ForkEvent){.parent_pid = pid, .parent_tid = pid};
    for (guint i = 0; i < threads->len; i++) {
        event.tid = g_array_index(threads, pid_t, i);
        if (event.tid != pid)
            event_deliver(sink, &event);
    }
    if (threads->len > 1 && thread_has_ended(pid, pid)) {
        event.kind = EVENT_EXIT;
        event.tid = pid;
        event_deliver(sink, &event);
    }
    return process_announce_mappings(pid, sink, error);
}

bool process_usage(pid_t pid, UsageEvent *usage)
{
    /* Fields of /proc/PID/stat, counted from the one after the name. */
    enum { USER = 11, KERNEL, CHILDREN_USER, CHILDREN_KERNEL, FIELD_COUNT };
    g_autofree char *path = g_strdup_printf("/proc/%d/stat", pid);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL) || !g_strrstr(text, ") "))
        return false;
    g_auto(GStrv) fields = g_strsplit(g_strrstr(text, ") ") + 2, " ", -1);
    if (g_strv_length(fields) < FIELD_COUNT)
        return false;
    double ticks[FIELD_COUNT];
    for (int i = USER; i < FIELD_COUNT; i++)
        ticks[i] = g_ascii_strtod(fields[i], NULL);
    double ticks_per_second = (double)sysconf(_SC_CLK_TCK);
    usage->user_seconds = (ticks[USER] + ticks[CHILDREN_USER]) / ticks_per_second;
    usage->kernel_seconds = (ticks[KERNEL] + ticks[CHILDREN_KERNEL]) / ticks_per_second;
    return true;
}
