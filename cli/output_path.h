/* The name of a profile that is about to be written. */
#pragma once

#include <sys/types.h>

/* Replaces %p with the pid, %h with the host and %% with %. The caller frees the result. */
char *output_path_expand(const char *pattern, pid_t pid);
