/* Prints the median microseconds that it takes to create a thread and to join it. It first works
 * for as many seconds as its argument says. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { THREADS = 200 };

static void *nothing(void *argument)
{
    return argument;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e6 + time.tv_nsec * 1e-3;
}

static int compare(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

int main(int count, char **words)
{
    while (count > 1 && clock() < atof(words[1]) * CLOCKS_PER_SEC)
        for (volatile int step = 0; step < 100000; step++)
            continue;
    double times[THREADS];
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;
        double start = now();
        pthread_create(&thread, NULL, nothing, NULL);
        pthread_join(thread, NULL);
        times[i] = now() - start;
    }
    qsort(times, THREADS, sizeof *times, compare);
    printf("%.0f\n", times[THREADS / 2]);
}
