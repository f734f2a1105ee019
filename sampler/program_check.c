/* Refuses programs that would run for nothing: the kernel drops perf events at an exec that gains
 * privileges or hides the file, and only x86-64 code can be analysed. */
#include "sampler/program_check.h"

#include "binary/binary.h"
#include "sampler/perf/perf_event.h"

#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

static const char *privilege_gained(const char *path)
{
    struct stat file;
    struct statvfs volume;
    if (stat(path, &file) != 0 || statvfs(path, &volume) != 0 || (volume.f_flag & ST_NOSUID) ||
        prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) > 0)
        return NULL;
    if ((file.st_mode & S_ISUID) && file.st_uid != getuid())
        return "is setuid";
    if ((file.st_mode & S_ISGID) && (file.st_mode & S_IXGRP) && file.st_gid != getgid())
        return "is setgid";
    return getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0
               ? "has file capabilities"
               : NULL;
}

bool program_check(const char *program, GError **error)
{
    g_autofree char *path = g_find_program_in_path(program);
    if (!path)
        return true;
    const char *obstacle = access(path, R_OK) != 0 ? "is not readable" : privilege_gained(path);
    if (obstacle) {
        g_set_error(error, SAMPLER_ERROR, SAMPLER_ERROR_REFUSED,
                    "%s %s, so the kernel would stop sampling as it starts; record a plain copy "
                    "of it, or start it yourself and use: sudo kremperf record -p PID",
                    path, obstacle);
        return false;
    }
    g_autoptr(GError) problem = NULL;
    g_autoptr(Binary) binary = binary_open(path, &problem);
    if (binary || !g_error_matches(problem, BINARY_ERROR, BINARY_ERROR_UNSUPPORTED))
        return true;
    g_propagate_error(error, g_steal_pointer(&problem));
    return false;
}
