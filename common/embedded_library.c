/* The file is named by its contents, so versions of kremperf never share one. */
#include "common/embedded_library.h"

#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* Nobody else may replace code that we load, and LD_PRELOAD splits at spaces and colons. */
static bool prepare_directory(const char *path)
{
    struct stat status;
    struct statvfs filesystem;
    return !strpbrk(path, " :$") && g_path_is_absolute(path) &&
           g_mkdir_with_parents(path, 0755) == 0 && lstat(path, &status) == 0 &&
           S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !(status.st_mode & (S_IWGRP | S_IWOTH)) && statvfs(path, &filesystem) == 0 &&
           !(filesystem.f_flag & ST_NOEXEC);
}

static bool write_library(const char *path, const char *bytes, size_t size)
{
    g_autofree char *present = NULL;
    gsize present_size;
    if (g_file_get_contents(path, &present, &present_size, NULL) && present_size == size &&
        memcmp(present, bytes, size) == 0)
        return true;
    return g_file_set_contents_full(path, bytes, (gssize)size, G_FILE_SET_CONTENTS_CONSISTENT, 0644,
                                    NULL);
}

char *embedded_library_install(const char *name, const char *start, const char *end, GError **error)
{
    size_t size = (guintptr)end - (guintptr)start;
    g_autofree char *digest =
        g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)start, size);
    /* The temporary directory comes first: a program that drops its privileges can still read it.
     */
    const char *const parents[] = {g_get_tmp_dir(), g_get_user_cache_dir()};
    for (size_t i = 0; i < G_N_ELEMENTS(parents); i++) {
        g_autofree char *directory = g_strdup_printf("%s/kremperf-%u", parents[i], geteuid());
        g_autofree char *path = g_strdup_printf("%s/%s-%.16s.so", directory, name, digest);
        if (prepare_directory(directory) && write_library(path, start, size))
            return g_steal_pointer(&path);
    }
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
                "kremperf must write a small library, and can use neither %s nor %s; set TMPDIR to "
                "a writable directory that is not mounted noexec and has no space in its name",
                parents[0], parents[1]);
    return NULL;
}
