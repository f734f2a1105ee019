/* The system's times as seconds. */
#pragma once

#include <time.h>

static inline double timespec_seconds(struct timespec time)
{
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}
