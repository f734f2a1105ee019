/* The files that commands write. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/* Replaces %p with the pid, %h with the host and %% with %. The caller frees the result. */
char *output_path_expand(const char *pattern, pid_t pid);
/* Refuses "-", and a file that is one of the inputs, whose list ends with NULL. */
bool output_check(const char *path, const char *const *inputs, GError **error);
/* Writes a file that only its owner may read. A failure leaves what was there before, and
 * a profile is never replaced. */
bool output_write(const char *path, const char *bytes, size_t size, GError **error);
