/* Paths, files and memory that last as long as a test. */
#include "tests/support/harness.h"

#include <stdlib.h>

typedef struct {
    void *memory;
    GDestroyNotify release;
} Kept;

static void release_kept(G_GNUC_UNUSED int status, void *argument)
{
    Kept *kept = argument;
    kept->release(kept->memory);
    g_free(kept);
}

void *keep(void *memory, GDestroyNotify release)
{
    if (memory)
        on_exit(release_kept, g_memdup2(&(Kept){memory, release}, sizeof(Kept)));
    return memory;
}

const char *format_text(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *text = g_strdup_vprintf(format, values);
    va_end(values);
    return keep(text, g_free);
}

const char *source_path(const char *relative)
{
    return keep(g_canonicalize_filename(relative, SOURCE_ROOT), g_free);
}

const char *build_path(const char *relative)
{
    g_autofree char *test = g_file_read_link("/proc/self/exe", NULL);
    return keep(g_canonicalize_filename(format_text("../../%s", relative), test), g_free);
}

const char *scratch_path(const char *relative)
{
    return keep(g_canonicalize_filename(relative, NULL), g_free);
}

const char *write_file(const char *relative, const char *text)
{
    const char *path = scratch_path(relative);
    g_autofree char *directory = g_path_get_dirname(path);
    ck_assert_int_eq(g_mkdir_with_parents(directory, 0755), 0);
    ck_assert_msg(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0644, NULL),
                  "cannot write %s", path);
    return path;
}

const char *read_file(const char *path)
{
    char *text = NULL;
    ck_assert_msg(g_file_get_contents(path, &text, NULL, NULL), "cannot read %s", path);
    return keep(text, g_free);
}
