/* Each point is one `kremperf record`, held to its number of cores. Where the machine has fewer,
 * the threads share those that it has, and virtual time stands in for the rest. */
#include "cli/threads/sweep.h"

#include "cli/command.h"

#include <errno.h>
#include <sched.h>
#include <unistd.h>

/* Runs in the child. The program's output must not mix with the model's. */
static void confine(void *cores)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
        for (int cpu = CPU_SETSIZE - 1; CPU_COUNT(&allowed) > GPOINTER_TO_INT(cores); cpu--)
            CPU_CLR(cpu, &allowed);
        sched_setaffinity(0, sizeof allowed, &allowed);
    }
    dup2(STDERR_FILENO, STDOUT_FILENO);
}

static char **record_arguments(const Sweep *sweep, const char *size, const char *cores,
                               const char *path)
{
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    g_autoptr(GString) output = g_string_new(path);
    g_string_replace(output, "%", "%%", 0);
    g_autofree char *cores_setting = g_strconcat("p=", cores, NULL);
    g_autofree char *size_setting = g_strconcat(sweep->size_name, "=", size, NULL);
    g_strv_builder_add_many(arguments, "/proc/self/exe", "record", "--threads", "-o", output->str,
                            "--param", cores_setting, NULL);
    if (size)
        g_strv_builder_add_many(arguments, "--param", size_setting, NULL);
    g_strv_builder_add(arguments, "--");
    for (char **word = sweep->command; *word; word++) {
        g_autoptr(GString) filled = g_string_new(*word);
        g_string_replace(filled, "{p}", cores, 0);
        if (size)
            g_string_replace(filled, "{n}", size, 0);
        g_strv_builder_add(arguments, filled->str);
    }
    return g_strv_builder_end(arguments);
}

static char *record_point(const Sweep *sweep, const char *size, int cores, GError **error)
{
    g_autofree char *count = g_strdup_printf("%d", cores);
    g_autofree char *point =
        size ? g_strdup_printf("n%s-p%d", size, cores) : g_strconcat("p", count, NULL);
    g_autofree char *path = g_strdup_printf("%s/%s.data", sweep->directory, point);
    g_auto(GStrv) arguments = record_arguments(sweep, size, count, path);
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "OMP_NUM_THREADS", count, TRUE);
    int status;
    if (!g_spawn_sync(NULL, arguments, environment, G_SPAWN_DEFAULT, confine,
                      GINT_TO_POINTER(cores), NULL, NULL, &status, error) ||
        !g_spawn_check_wait_status(status, error)) {
        g_prefix_error(error, "the run for %s failed: ", path);
        return NULL;
    }
    return g_steal_pointer(&path);
}

char **sweep_run(const Sweep *sweep, GError **error)
{
    g_autofree char *line = g_strjoinv(" ", sweep->command);
    if (!sweep->sizes != !strstr(line, "{n}")) {
        command_misuse(error, "--sizes and {n} in the program's arguments go together");
        return NULL;
    }
    if (g_mkdir_with_parents(sweep->directory, 0777) != 0) {
        command_fail(error, "cannot make %s: %s", sweep->directory, g_strerror(errno));
        return NULL;
    }
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    for (guint i = 0; i < (sweep->sizes ? g_strv_length(sweep->sizes) : 1); i++) {
        for (guint j = 0; j < sweep->cores->len; j++) {
            g_autofree char *path = record_point(sweep, sweep->sizes ? sweep->sizes[i] : NULL,
                                                 g_array_index(sweep->cores, int, j), error);
            if (!path)
                return NULL;
            g_strv_builder_add(paths, path);
        }
    }
    return g_strv_builder_end(paths);
}
