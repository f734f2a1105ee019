/* Runs a statement again and again for a set processor time. */
#pragma once

#include <stdlib.h>
#include <time.h>

static inline double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static inline double phase_seconds(void)
{
    const char *scale = getenv("REPEAT_SCALE");
    return 0.04 * (scale ? atof(scale) : 1);
}

#define REPEAT(statement)                                                          \
    for (double end = thread_seconds() + phase_seconds(); thread_seconds() < end;) \
    statement

#define KERNEL __attribute__((noinline))

/* Gives a slow recorder time to read the tables before they go. */
static inline void linger(void)
{
    struct timespec pause = {0, 200000000};
    nanosleep(&pause, NULL);
}
