/* Data and timing for generated nests. NEST_MILLISECONDS is how long each one runs. Where
 * NEST_SEEDS lists some, as in ",3,17,", the others run only once. */
#include "tests/nests/runtime.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MAX_BLOCKS = 64, NEARBY = 8 };

static void *blocks[MAX_BLOCKS];
static int block_count;
static double deadline, next_look;

static double milliseconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

static bool is_wanted(unsigned seed)
{
    const char *seeds = getenv("NEST_SEEDS");
    char listed[16];
    snprintf(listed, sizeof listed, ",%u,", seed);
    return !seeds || strstr(seeds, listed);
}

void nest_begin(unsigned seed)
{
    while (block_count > 0)
        free(blocks[--block_count]);
    srand48(seed);
    const char *milliseconds = is_wanted(seed) ? getenv("NEST_MILLISECONDS") : NULL;
    next_look = 0;
    deadline =
        milliseconds_on(CLOCK_THREAD_CPUTIME_ID) + (milliseconds ? strtod(milliseconds, NULL) : 0);
}

/* The processor's clock takes a system call, which would be much of a short nest's time. */
int nest_again(void)
{
    double now = milliseconds_on(CLOCK_MONOTONIC);
    if (now < next_look)
        return true;
    next_look = now + 1;
    return milliseconds_on(CLOCK_THREAD_CPUTIME_ID) < deadline;
}

int nest_opaque(int value)
{
    return value;
}

void *nest_allocate(size_t bytes)
{
    if (block_count == MAX_BLOCKS)
        abort();
    return blocks[block_count++] = malloc(bytes);
}

/* Varied, positive and small, so that no arithmetic on it is slow or raises an error. */
static unsigned pattern(size_t index)
{
    return 1 + ((unsigned)index * 2654435761U >> 22);
}

void nest_fill_double(double *cells, size_t count)
{
    for (size_t index = 0; index < count; index++)
        cells[index] = pattern(index) / 1024.0;
}

void nest_fill_float(float *cells, size_t count)
{
    for (size_t index = 0; index < count; index++)
        cells[index] = (float)pattern(index) / 1024.0F;
}

void nest_fill_unsigned(unsigned *cells, size_t count)
{
    for (size_t index = 0; index < count; index++)
        cells[index] = pattern(index);
}

static int random_below(int limit)
{
    return (int)(lrand48() % limit);
}

static int random_earlier(int position)
{
    bool is_near = position > NEARBY && random_below(2);
    return position - 1 - random_below(is_near ? NEARBY : position);
}

int *nest_keys(int count, int range)
{
    int *keys = nest_allocate(count * sizeof *keys);
    for (int index = 0; index < count; index++)
        keys[index] = random_below(range);
    return keys;
}

int *nest_targets(int count, double conflict_rate)
{
    int *targets = nest_allocate(count * sizeof *targets);
    for (int index = 0; index < count; index++) {
        int other = random_below(index + 1);
        targets[index] = other == index ? index : targets[other];
        targets[other] = index;
    }
    for (int index = 1; index < count; index++)
        if (drand48() < conflict_rate)
            targets[index] = targets[random_earlier(index)];
    return targets;
}

int *nest_sources(int count, double conflict_rate)
{
    int *sources = nest_targets(count, 0);
    for (int index = 0; index < count; index++) {
        bool conflicts = index > 0 && drand48() < conflict_rate;
        sources[index] = conflicts ? random_earlier(index) : sources[index] + count;
    }
    return sources;
}
