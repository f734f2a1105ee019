/* Finds control groups. */
#include "agent/cgroup.h"

#include "agent/error.h"

#include <linux/magic.h>
#include <sys/vfs.h>

char *cgroup_of_process(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/cgroup", pid);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return NULL;
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++)
        if (g_str_has_prefix(*line, "0::"))
            return g_canonicalize_filename(*line + strlen("0::"), "/");
    return g_strdup("/");
}

static bool has_type(const char *directory, long type)
{
    struct statfs status;
    return statfs(directory, &status) == 0 && status.f_type == type;
}

/* Beside the older hierarchies, systemd mounts the unified one a level down. */
static const char *unified_root(void)
{
    static const char beside_older[] = "/sys/fs/cgroup/unified";
    return has_type("/sys/fs/cgroup", CGROUP2_SUPER_MAGIC) ? "/sys/fs/cgroup" : beside_older;
}

char *cgroup_name(const char *text)
{
    g_autofree char *path = g_canonicalize_filename(text, "/");
    size_t length = strlen(unified_root());
    bool is_directory =
        g_str_has_prefix(path, unified_root()) && (path[length] == '/' || path[length] == '\0');
    return g_canonicalize_filename(path + (is_directory ? length : 0), "/");
}

char *cgroup_directory(const char *text, GError **error)
{
    if (has_type(text, CGROUP2_SUPER_MAGIC) || has_type(text, CGROUP_SUPER_MAGIC))
        return g_canonicalize_filename(text, NULL);
    g_autofree char *directory = g_build_filename(unified_root(), text, NULL);
    if (*text && has_type(directory, CGROUP2_SUPER_MAGIC))
        return g_steal_pointer(&directory);
    agent_fail(error,
               "there is no cgroup '%s'; give a directory under %s, or a name as "
               "/proc/PID/cgroup shows it",
               text, unified_root());
    return NULL;
}
