/* A cached answer is named by the program, its arguments and the profile's text. It holds the sizes
 * and times of the files that were read from the disk, and lasts while those do. */
#include "planner/source/frontend.h"

#include "common/embedded_library.h"

#include <glib/gstdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

EMBED_FILE(frontend, "kremperf-frontend");

#define CACHE_ENTRY "(s" FRONTEND_ANSWER ")"

enum { PROGRAM_DESCRIPTOR = 3, CACHE_LIFE_SECONDS = 7 * 24 * 3600 };
static const goffset MOST_CACHE_BYTES = 512 << 20;

struct Frontend {
    GVariant *files;
    GChecksum *inputs; /* of the program and the files */
};

static size_t program_size(void)
{
    return (guintptr)frontend_end - (guintptr)frontend_start;
}

Frontend *frontend_new(GVariant *files)
{
    Frontend *frontend = g_new0(Frontend, 1);
    *frontend = (Frontend){g_variant_ref_sink(files), g_checksum_new(G_CHECKSUM_SHA256)};
    g_checksum_update(frontend->inputs, (const guchar *)frontend_start, (gssize)program_size());
    g_checksum_update(frontend->inputs, g_variant_get_data(files),
                      (gssize)g_variant_get_size(files));
    return frontend;
}

void frontend_free(Frontend *frontend)
{
    g_variant_unref(frontend->files);
    g_checksum_free(frontend->inputs);
    g_free(frontend);
}

/* NULL where there is no directory that is ours alone. */
static char *cache_path(const Frontend *frontend, const GPtrArray *arguments)
{
    g_autofree char *directory =
        g_build_filename(g_get_user_cache_dir(), "kremperf", "units", NULL);
    GStatBuf status;
    if (g_mkdir_with_parents(directory, 0700) != 0 || g_lstat(directory, &status) != 0 ||
        status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)))
        return NULL;
    g_autoptr(GChecksum) key = g_checksum_copy(frontend->inputs);
    for (char **argument = (char **)arguments->pdata; *argument; argument++)
        g_checksum_update(key, (const guchar *)*argument, (gssize)strlen(*argument) + 1);
    return g_build_filename(directory, g_checksum_get_string(key), NULL);
}

static char *stamp_of(GVariant *answer)
{
    g_autofree const char **paths = NULL;
    g_variant_get_child(answer, 1, "^a&ay", &paths);
    g_autoptr(GChecksum) stamp = g_checksum_new(G_CHECKSUM_SHA256);
    for (const char **path = paths; *path; path++) {
        GStatBuf status = {0};
        g_stat(*path, &status);
        int64_t facts[] = {status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
        g_checksum_update(stamp, (const guchar *)facts, sizeof facts);
    }
    return g_strdup(g_checksum_get_string(stamp));
}

static Unit *unit_of_answer(GVariant *answer)
{
    g_autoptr(GVariant) image = g_variant_get_child_value(answer, 2);
    return unit_image_unpack(image);
}

static Unit *read_cache(const char *path)
{
    g_autoptr(GMappedFile) file = path ? g_mapped_file_new(path, FALSE, NULL) : NULL;
    if (!file)
        return NULL;
    g_autoptr(GBytes) bytes = g_mapped_file_get_bytes(file);
    g_autoptr(GVariant) entry = g_variant_new_from_bytes(G_VARIANT_TYPE(CACHE_ENTRY), bytes, FALSE);
    g_autoptr(GVariant) answer = NULL;
    const char *stamp = NULL;
    g_variant_get(entry, "(&s@*)", &stamp, &answer);
    g_autofree char *present = stamp_of(answer);
    return g_str_equal(stamp, present) ? unit_of_answer(answer) : NULL;
}

static void prune_cache(const char *directory)
{
    g_autoptr(GDir) entries = g_dir_open(directory, 0, NULL);
    goffset kept = 0;
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *path = g_build_filename(directory, name, NULL);
        GStatBuf status;
        if (g_lstat(path, &status) != 0)
            continue;
        if (difftime(time(NULL), status.st_mtime) > CACHE_LIFE_SECONDS || kept > MOST_CACHE_BYTES)
            g_unlink(path);
        else
            kept += status.st_size;
    }
}

/* A header that is missing today may be installed tomorrow. */
static void write_cache(const char *path, GVariant *answer)
{
    gboolean is_complete = FALSE;
    g_variant_get_child(answer, 0, "b", &is_complete);
    if (!path || !is_complete)
        return;
    g_autofree char *directory = g_path_get_dirname(path);
    g_autofree char *stamp = stamp_of(answer);
    g_autoptr(GVariant) entry = g_variant_new("(s@*)", stamp, answer);
    prune_cache(directory);
    g_file_set_contents_full(path, g_variant_get_data(entry), (gssize)g_variant_get_size(entry),
                             G_FILE_SET_CONTENTS_CONSISTENT, 0600, NULL);
}

static int file_in_memory(const void *bytes, size_t size)
{
    int descriptor = memfd_create("kremperf-frontend", MFD_CLOEXEC);
    if (descriptor >= 0 && pwrite(descriptor, bytes, size, 0) != (ssize_t)size) {
        close(descriptor);
        return -1;
    }
    return descriptor;
}

static GBytes *bytes_of(int descriptor)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(descriptor, FALSE, NULL);
    return file ? g_mapped_file_get_bytes(file) : g_bytes_new(NULL, 0);
}

static void explain_failure(int status, GBytes *complaint, GError **error)
{
    g_autofree char *text =
        g_strndup(g_bytes_get_data(complaint, NULL), g_bytes_get_size(complaint));
    if (text && strstr(text, "error while loading shared libraries"))
        g_set_error(error, G_SPAWN_ERROR, G_SPAWN_ERROR_FAILED, "libclang is not installed");
    else if (WIFSIGNALED(status) || !text)
        g_set_error(error, G_SPAWN_ERROR, G_SPAWN_ERROR_FAILED,
                    "it crashed, or ran out of time or memory");
    else
        g_set_error(error, G_SPAWN_ERROR, G_SPAWN_ERROR_FAILED, "%.*s", (int)strcspn(text, "\n"),
                    text);
}

/* The environment is emptied, since clang takes options and paths from it. GSubprocess would leave
 * threads behind, and they would take the signals that `verify` must pass to its program. */
static GVariant *run(const Frontend *frontend, const GPtrArray *arguments, GError **error)
{
    g_auto(GStrv) environment = g_new0(char *, 1);
    if (g_getenv("LD_LIBRARY_PATH"))
        environment =
            g_environ_setenv(environment, "LD_LIBRARY_PATH", g_getenv("LD_LIBRARY_PATH"), TRUE);
    int files[] = {
        [STDIN_FILENO] = file_in_memory(g_variant_get_data(frontend->files),
                                        g_variant_get_size(frontend->files)),
        [STDOUT_FILENO] = file_in_memory("", 0),
        [STDERR_FILENO] = file_in_memory("", 0),
        [PROGRAM_DESCRIPTOR] = file_in_memory(frontend_start, program_size()),
    };
    GVariant *answer = NULL;
    GPid pid = 0;
    if (g_spawn_async_with_pipes_and_fds(
            NULL, (const char *const *)arguments->pdata, (const char *const *)environment,
            G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL, files[STDIN_FILENO], files[STDOUT_FILENO],
            files[STDERR_FILENO], &files[PROGRAM_DESCRIPTOR], &(int){PROGRAM_DESCRIPTOR}, 1, &pid,
            NULL, NULL, NULL, error)) {
        int status = 0;
        TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
        g_autoptr(GBytes) output = bytes_of(files[status ? STDERR_FILENO : STDOUT_FILENO]);
        if (status)
            explain_failure(status, output, error);
        else
            answer = g_variant_ref_sink(
                g_variant_new_from_bytes(G_VARIANT_TYPE(FRONTEND_ANSWER), output, FALSE));
    }
    for (size_t index = 0; index < G_N_ELEMENTS(files); index++)
        close(files[index]);
    return answer;
}

static Unit *unread_unit(Dialect dialect, const char *path, const char *cause)
{
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *fault = g_strdup_printf("clang could not read %s (%s): check that `clang "
                                             "-fsyntax-only` can, or write the clauses by hand",
                                             name, cause);
    Unit *unit = unit_new(dialect);
    unit->fault = g_intern_string(fault);
    unit->has_errors = true;
    return unit;
}

Unit *frontend_read(Frontend *frontend, Dialect dialect, const char *path, const GPtrArray *options)
{
    g_autofree char *program = g_strdup_printf("/proc/self/fd/%d", PROGRAM_DESCRIPTOR);
    g_autofree char *canonical = g_canonicalize_filename(path, "/");
    g_autoptr(GPtrArray) arguments = g_ptr_array_new();
    g_ptr_array_add(arguments, program);
    g_ptr_array_add(arguments, dialect == DIALECT_C ? "-xc" : "-xc++");
    g_ptr_array_add(arguments, canonical);
    g_ptr_array_extend(arguments, (GPtrArray *)options, NULL, NULL);
    g_ptr_array_add(arguments, NULL);
    g_autofree char *cached = cache_path(frontend, arguments);
    Unit *unit = read_cache(cached);
    if (unit)
        return unit;
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) answer = run(frontend, arguments, &error);
    unit = answer ? unit_of_answer(answer) : NULL;
    if (!unit)
        return unread_unit(dialect, path, error ? error->message : "its answer is damaged");
    write_cache(cached, answer);
    return unit;
}
