/* Control groups, which go by two spellings: a name, as in /proc/PID/cgroup, and a directory. */
#pragma once

#include <glib.h>
#include <sys/types.h>

/* The name in the unified hierarchy; NULL if the process is gone. The caller frees it. */
char *cgroup_of_process(pid_t pid);
/* The name, given either spelling. The caller frees it. */
char *cgroup_name(const char *text);
/* The directory, which must exist, given either spelling. The caller frees it. */
char *cgroup_directory(const char *text, GError **error);
