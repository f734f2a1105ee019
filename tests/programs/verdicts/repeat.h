/* Runs a statement again and again for a set processor time. */
#pragma once

#include "../time_scale.h"

#include <stdlib.h>
#include <time.h>

static inline double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

#define REPEAT(statement)                                                              \
    for (double end = thread_seconds() + 0.03 * time_scale(); thread_seconds() < end;) \
    statement

#define KERNEL __attribute__((noinline))
