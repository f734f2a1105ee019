/* Names, checks and writes output files. */
#include "cli/output.h"

#include "cli/command.h"
#include "profile/store/store_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

char *output_path_expand(const char *pattern, pid_t pid)
{
    GString *path = g_string_new("");
    for (const char *next = pattern; *next; next++) {
        bool is_code = next[0] == '%' && next[1] && strchr("ph%", next[1]);
        next += is_code;
        if (is_code && *next == 'p')
            g_string_append_printf(path, "%d", pid);
        else if (is_code && *next == 'h')
            g_string_append(path, g_get_host_name());
        else
            g_string_append_c(path, *next);
    }
    return g_string_free(path, false);
}

static bool is_same_file(const char *first, const char *second)
{
    struct stat left, right;
    return stat(first, &left) == 0 && stat(second, &right) == 0 && left.st_dev == right.st_dev &&
           left.st_ino == right.st_ino;
}

bool output_check(const char *path, const char *const *inputs, GError **error)
{
    if (g_str_equal(path, "-"))
        return command_misuse(error, "this cannot be written to standard output; name a file");
    for (; *inputs; inputs++)
        if (is_same_file(path, *inputs))
            return command_misuse(
                error, "%s is the input, and would be overwritten; choose another output file",
                path);
    return true;
}

/* A device or a pipe, such as /dev/stdout, must not be replaced. */
static bool write_in_place(const char *path, const char *bytes, size_t size, GError **error)
{
    FILE *stream = fopen(path, "we");
    bool is_written = stream && fwrite(bytes, 1, size, stream) == size;
    if (stream && fclose(stream) == 0 && is_written)
        return true;
    return command_fail(error, "cannot write %s: %s", path, g_strerror(errno));
}

static bool holds_profile_data(const char *path)
{
    bool is_log = g_str_has_suffix(path, "-wal") || g_str_has_suffix(path, "-shm");
    g_autofree char *store = g_strndup(path, strlen(path) - (is_log ? strlen("-wal") : 0));
    return store_file_survey(path).kind == FILE_PROFILE ||
           store_file_survey(store).kind == FILE_PROFILE;
}

bool output_write(const char *path, const char *bytes, size_t size, GError **error)
{
    if (holds_profile_data(path))
        return command_fail(
            error, "%s holds a profile, and would be overwritten; choose another output file",
            path);
    if (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return write_in_place(path, bytes, size, error);
    g_autofree char *target = realpath(path, NULL);
    if (g_file_set_contents_full(target ? target : path, bytes, (gssize)size,
                                 G_FILE_SET_CONTENTS_CONSISTENT, 0600, error))
        return true;
    g_prefix_error(error, "cannot write %s: ", path);
    return false;
}
