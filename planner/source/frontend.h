/* Has the program in frontend/ read C and C++, and keeps its answers in the user's cache. */
#pragma once

#include "planner/source/unit_image.h"

/* Each file's path and text. */
#define FRONTEND_FILES "a(ayay)"
/* Whether every header was found, the files that were read from the disk, and the unit. */
#define FRONTEND_ANSWER "(baay" UNIT_IMAGE ")"

typedef struct Frontend Frontend;

/* Takes FRONTEND_FILES, and sinks a floating reference. */
Frontend *frontend_new(GVariant *files);
void frontend_free(Frontend *frontend);
/* `options` must be harmless. Where clang cannot be run, the unit is empty and has a fault. */
Unit *frontend_read(Frontend *frontend, Dialect dialect, const char *path,
                    const GPtrArray *options);
