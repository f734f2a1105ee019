/* Usage: kernels SECONDS THREADS. Each thread calls every kernel in turn until the time is up.
 * The including file defines KERNELS(X) as X(0) X(1) ..., which sets the size of the code. */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

enum { SIDE = 96 };

typedef double Grid[SIDE][SIDE];

#define DEFINE(number)                                                        \
    __attribute__((noipa)) void kernel_##number(Grid to, Grid from, int side) \
    {                                                                         \
        for (int i = 1; i < side; i++)                                        \
            for (int j = 1; j < side; j++)                                    \
                to[i][j] = from[i - 1][j] * (number) + from[i][j - 1];        \
    }
#define CALL(number) kernel_##number(grids[0], grids[1], SIDE);

KERNELS(DEFINE)

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static void *work(void *deadline)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    Grid *grids = calloc(2, sizeof *grids);
    for (double time = 0; time < *(double *)deadline;) {
        KERNELS(CALL)
        pthread_mutex_lock(&lock);
        time = now();
        pthread_mutex_unlock(&lock);
    }
    free(grids);
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    double deadline = now() + atof(argv[1]);
    int count = atoi(argv[2]);
    pthread_t threads[count];
    for (int index = 0; index < count; index++)
        pthread_create(&threads[index], NULL, work, &deadline);
    for (int index = 0; index < count; index++)
        pthread_join(threads[index], NULL);
}
