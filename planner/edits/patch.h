/* Writes pragmas into source files, as a unified diff. */
#pragma once

#include "planner/edits/advice.h"
#include "profile/profile.h"

#define PATCH_ERROR (patch_error_quark())
GQuark patch_error_quark(void);

/* One step of a plan. */
typedef struct {
    const char *file; /* as the profile knows it */
    int line;
    const Advice *advice;
} PatchStep;

typedef struct {
    GString *diff;
    GHashTable *texts; /* the path of each edited file -> a GString of all that it is to hold */
    char *directory;   /* in which `patch -p1` takes it */
} Patch;

/* Looks for each file under `directory`, since the tree may have moved, and else where it was
 * recorded. Fails where one is not found, or is not the text that was built. */
bool patch_build(const Profile *profile, const PatchStep *steps, size_t count,
                 const char *directory, Patch *patch, GError **error);
void patch_clear(Patch *patch);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Patch, patch_clear)
