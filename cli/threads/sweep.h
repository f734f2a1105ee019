/* Records a program at each of several problem sizes and core counts. */
#pragma once

#include <glib.h>

typedef struct {
    char **command; /* in which {n} and {p} stand for the size and the cores */
    const char *size_name;
    char **sizes;        /* as the program wants them spelled; NULL where it has one size */
    const GArray *cores; /* of int */
    const char *directory;
} Sweep;

/* Returns the paths of the profiles, which the caller frees. */
char **sweep_run(const Sweep *sweep, GError **error);
