/* How many times longer a program should run: see tests/support/rounds.h. */
#pragma once

#include <stdlib.h>

static inline int time_scale(void)
{
    const char *scale = getenv("TIME_SCALE");
    return scale ? atoi(scale) : 1;
}
