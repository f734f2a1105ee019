/* Usage: traced NAME. Runs for a second or so a loop that only a trace can settle. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { COUNT = 20000, SIDE = 300, KEYS = 64 };

static double results[COUNT];
static int order[COUNT];
static double *from[SIDE], *to[SIDE];

static void scatter(void)
{
    for (int i = 0; i < COUNT; i++)
        results[order[i]] = sin(i) * results[order[i]] + 1;
}

static void stencil(void)
{
    for (int i = 1; i < SIDE - 1; i++)
        for (int j = 1; j < SIDE - 1; j++)
            to[i][j] = from[i - 1][j] + from[i + 1][j] + from[i][j - 1] + from[i][j + 1];
}

__attribute__((noipa)) static void descend(int depth, unsigned path, double *total)
{
    if (depth == 0) {
        *total += path % 7;
        return;
    }
    descend(depth - 1, path * 31 + 1, total);
    descend(depth - 1, path * 17 + 2, total);
}

static void recursion(void)
{
    for (int i = 0; i < COUNT; i++) {
        results[i] = 0;
        descend(7, i, &results[i]);
    }
}

static int compare_keys(const void *first, const void *second)
{
    return *(const int *)first - *(const int *)second;
}

static void library(void)
{
    for (int i = 0; i < COUNT; i++) {
        int *keys = malloc(KEYS * sizeof *keys);
        for (int j = 0; j < KEYS; j++)
            keys[j] = order[(i + j * j) % COUNT];
        qsort(keys, KEYS, sizeof *keys, compare_keys);
        results[i] = keys[KEYS / 2];
        free(keys);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } loops[] = {
        {"scatter", scatter}, {"stencil", stencil}, {"recursion", recursion}, {"library", library}};
    for (int i = 0; i < COUNT; i++)
        order[i] = i * 7919 % COUNT;
    for (int i = 0; i < SIDE; i++) {
        from[i] = calloc(SIDE, sizeof(double));
        to[i] = calloc(SIDE, sizeof(double));
    }
    for (size_t i = 0; argc > 1 && i < sizeof loops / sizeof *loops; i++)
        while (strcmp(argv[1], loops[i].name) == 0 && clock() < CLOCKS_PER_SEC)
            loops[i].run();
    printf("%f\n", results[1] + to[1][1]);
    return 0;
}
