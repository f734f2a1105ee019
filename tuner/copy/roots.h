/* Chooses the files and directories that a build may write, and that must therefore be copied. */
#pragma once

#include "tuner/options.h"

/* Absolute paths of which none is inside another. A file among them may not exist yet. */
GPtrArray *roots_choose(const TuneOptions *options, const char *directory);
bool roots_hold(const GPtrArray *roots, const char *path);
