/* Copies trees to the same paths under another directory, so that what is built there refers only
 * to the copy. */
#pragma once

#include "tuner/options.h"

typedef struct {
    const GPtrArray *roots;
    const char *base; /* /a/b is copied to BASE/a/b */
    GRegex *mention;  /* of a root */
} Mirror;

Mirror mirror_new(const GPtrArray *roots, const char *base);
void mirror_clear(Mirror *mirror);

/* Refuses at once what is too large. `skipped` is a directory to leave out. Sources get the present
 * time, so that every build tool compiles them again. */
bool mirror_fill(const Mirror *mirror, const char *skipped, GError **error);
/* A text with each root's path made that of its copy. The caller frees it. */
char *mirror_translate(const Mirror *mirror, const char *text);

/* A plain copy, with the files' times. */
bool tree_duplicate(const char *from, const char *to, GError **error);
/* Whether a name is that of a source file, and no header. */
bool tree_is_compiled(const char *name);
void tree_touch_sources(const char *directory);
void tree_remove(const char *path);
