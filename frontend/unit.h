/* Turns a translation unit of clang's into one of ours. */
#pragma once

#include "frontend/cursor.h"
#include "planner/source/syntax.h"

typedef struct {
    Unit *unit;
    GPtrArray *disk_files; /* the paths that it read and that the profile does not hold */
    bool lacks_header;
} Reading;

/* `held` maps the canonical path of each file that the profile holds to its path there. */
Reading unit_read(CXTranslationUnit parsed, Dialect dialect, GHashTable *held);
unsigned unit_count_errors(CXTranslationUnit parsed);
