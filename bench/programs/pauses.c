/* Usage: pauses SECONDS [MEGABYTES]. Runs short, equal steps, and prints in milliseconds how long
 * it was paused and how much processor time it used. Wall time varies by more than a profiler
 * costs; pauses do not. Its loops go through row pointers, so kremperf takes snapshots, and it
 * keeps writing every page of its megabytes, so that they cost it the most. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { ROW_COUNT = 48, ROW_LENGTH = 24, PAGE_BYTES = 4096, PAGES_A_STEP = 8 };

static const double SHORTEST_PAUSE_MS = 0.003;

static double milliseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

__attribute__((noinline)) static void smooth(float **rows, int count)
{
    for (int row = 0; row < count; row++) {
        for (int i = 1; i < ROW_LENGTH; i++)
            rows[row][i] = 0.25F * rows[row][i - 1] + 3;
    }
}

int main(int argc, char **argv)
{
    static float cells[ROW_COUNT][ROW_LENGTH];
    static float *rows[ROW_COUNT];
    for (int row = 0; row < ROW_COUNT; row++)
        rows[row] = cells[row];
    volatile int count = ROW_COUNT;

    size_t pages = 1 + (argc > 2 ? strtoul(argv[2], NULL, 10) << 20 : 0) / PAGE_BYTES, page = 0;
    volatile char *ballast = malloc(pages * PAGE_BYTES);
    for (size_t i = 0; i < pages; i++)
        ballast[i * PAGE_BYTES] = 1;

    double before = milliseconds(CLOCK_MONOTONIC);
    double end = before + 1e3 * (argc > 1 ? strtod(argv[1], NULL) : 1);
    double best = 1, paused = 0;
    while (before < end) {
        smooth(rows, count);
        for (int i = 0; i < PAGES_A_STEP; i++, page = (page + 1) % pages)
            ballast[page * PAGE_BYTES] = 1;
        double after = milliseconds(CLOCK_MONOTONIC), step = after - before;
        best = step < best ? step : best;
        paused += step > best + SHORTEST_PAUSE_MS ? step - best : 0;
        before = after;
    }
    printf("%f %f\n", paused, milliseconds(CLOCK_PROCESS_CPUTIME_ID));
    return 0;
}
