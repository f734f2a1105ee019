/* Runs short, equal steps for some seconds, and prints in milliseconds how long it was paused and
 * how much processor time it used. Wall time varies by more than a profiler costs; pauses do not.
 * Its loops go through row pointers, so kremperf spends its probes on them too. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { ROW_COUNT = 48, ROW_LENGTH = 24 };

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

    double before = milliseconds(CLOCK_MONOTONIC);
    double end = before + 1e3 * (argc > 1 ? strtod(argv[1], NULL) : 1);
    double best = 1, paused = 0;
    while (before < end) {
        smooth(rows, count);
        double after = milliseconds(CLOCK_MONOTONIC), step = after - before;
        best = step < best ? step : best;
        paused += step > best + SHORTEST_PAUSE_MS ? step - best : 0;
        before = after;
    }
    printf("%f %f\n", paused, milliseconds(CLOCK_PROCESS_CPUTIME_ID));
    return 0;
}
