/* The private copy in which `tune` builds and runs. The user's files are only ever read, so nothing
 * has to be put back, however `tune` ends.
 *
 * There is a serial tree and a patched one, which take turns at one path. */
#pragma once

#include "tuner/copy/mirror.h"

typedef struct {
    char *home;      /* which holds both trees, and tune's own files */
    char *base;      /* the tree whose turn it is, as in Mirror */
    char *directory; /* the copy of the working directory */
    GPtrArray *roots;
    Mirror mirror;
    GHashTable *originals; /* path -> GBytes, for each file that is patched */
    int lock;
    bool shows_patched;
} Workspace;

Workspace *workspace_new(const TuneOptions *options, GError **error);
void workspace_free(Workspace *workspace);

/* The path of one of tune's own files. The caller frees it. */
char *workspace_file(const Workspace *workspace, const char *name);
bool workspace_holds(const Workspace *workspace, const char *path);
/* An argument that names the same file in the copy, or outside it. The caller frees it. */
char *workspace_argument(const Workspace *workspace, const char *argument);

/* The patched tree starts as a copy of the serial one, when it is first asked for. */
bool workspace_show(Workspace *workspace, bool patched, GError **error);
/* Shows the patched tree, with these texts of Patch.texts in place of any earlier ones. */
bool workspace_patch(Workspace *workspace, GHashTable *texts, GError **error);
