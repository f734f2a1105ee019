/* The way from a variable to some memory, as an interned string of steps: ".name" for a member,
 * "[3" or "[*" for an element, and ">" for following a pointer. The empty path is the variable. */
#pragma once

#include <stdbool.h>

const char *path_empty(void);
/* `kind` is the step's first character. */
const char *path_step(const char *path, char kind, const char *text);
/* After pointer arithmetic: any element beside the one that it leads to. */
const char *path_widened(const char *path);
/* How many pointers it follows. */
int path_indirections(const char *path);
/* Whether one may lead to a part of what the other leads to. */
bool paths_overlap(const char *left, const char *right);
