/* For programs that must use a known amount of processor time, however busy the machine is. */
#define _GNU_SOURCE
#include "time_scale.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline, noclone))

static double burn_scale;

__attribute__((constructor)) static void read_scale(void)
{
    burn_scale = time_scale();
}

static NOINLINE double used_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e3 + now.tv_nsec * 1e-6;
}

/* Repeats a statement for so many milliseconds, times the scale. */
#define FOR_MILLISECONDS(milliseconds) \
    for (double end = used_milliseconds() + burn_scale * (milliseconds); used_milliseconds() < end;)

#define SPIN(milliseconds)         \
    FOR_MILLISECONDS(milliseconds) \
    for (volatile int step = 0; step < 50000; step++)

/* Defines a function that spins in its own code. */
#define BURNER(name)                     \
    NOINLINE void name(int milliseconds) \
    {                                    \
        SPIN(milliseconds);              \
    }
