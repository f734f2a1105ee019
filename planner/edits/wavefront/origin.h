/* Tells from the text whether two variables lead to different memory. */
#pragma once

#include "planner/source/sources.h"

/* Both are named in `routine`. A parameter is followed to every call in the sources. */
bool origins_differ(Sources *sources, const Routine *routine, const Symbol *one,
                    const Symbol *other);
