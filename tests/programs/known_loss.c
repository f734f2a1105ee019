/* A threaded program with one known loss, under OpenMP if built with it and otherwise pthreads.
 *
 *   known_loss LOSS THREADS ROUNDS GRAIN
 *
 * GRAIN is the iterations in a unit of work. It prints its wall time and its threads' time at work.
 * On two threads, `imbalance` and `serial` lose 1/3 of the cores' time, and `lock` 3/8. */
#include "time_scale.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#ifdef _OPENMP
#include <omp.h>
#endif

enum { THREAD_LIMIT = 64, STREAM_WORDS = 1 << 25, BLOCK_WORDS = 128, CHUNKS = 16 };

static int thread_count, rounds;
static long grain;
static struct {
    _Alignas(128) double seconds;
} worked[THREAD_LIMIT];
static _Alignas(64) long counters[8];
static long *stream;
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

__attribute__((noinline)) static void work(int thread, long units)
{
    double start = now();
    unsigned long state = 1;
    for (long i = 0; i < units * grain; i++) {
        state = state * state + 3;
        __asm__ volatile("" : "+r"(state));
    }
    worked[thread].seconds += now() - start;
}

static void meet(void)
{
#ifdef _OPENMP
#pragma omp barrier
#else
    pthread_barrier_wait(&barrier);
#endif
}

static void none(int thread)
{
    work(thread, 1);
    meet();
}

static void imbalance(int thread)
{
    work(thread, thread == 0 ? 3 : 1);
    meet();
}

__attribute__((noinline)) static void prepare(void)
{
    work(0, 2);
    __asm__ volatile("");
}

static void serial(int thread)
{
    if (thread == 0)
        prepare();
    meet();
    none(thread);
}

static void lock(int thread)
{
    work(thread, 1);
#ifdef _OPENMP
#pragma omp critical
    work(thread, 4);
#else
    pthread_mutex_lock(&table_lock);
    work(thread, 4);
    pthread_mutex_unlock(&table_lock);
#endif
}

static void dynamic(int thread)
{
#ifdef _OPENMP
#pragma omp for schedule(dynamic)
    for (int chunk = 0; chunk < CHUNKS; chunk++)
        work(thread, 1);
#else
    none(thread);
#endif
}

static void tasks(int thread)
{
#ifdef _OPENMP
#pragma omp single
    for (int chunk = 0; chunk < CHUNKS; chunk++) {
#pragma omp task
        work(omp_get_thread_num(), 1);
    }
#else
    none(thread);
#endif
}

static void sharing(int thread)
{
    for (long i = 0; i < grain / thread_count; i++)
        __atomic_fetch_add(&counters[thread % 8], 1, __ATOMIC_RELAXED);
}

static void bandwidth(int thread)
{
    long share = STREAM_WORDS / thread_count;
    long *own = stream + thread * share;
    for (long i = 0; i < share; i += BLOCK_WORDS)
        memset(own + i, thread + 1, BLOCK_WORDS * sizeof *own);
}

static const struct {
    const char *name;
    void (*run)(int thread);
} losses[] = {{"none", none},       {"imbalance", imbalance}, {"serial", serial},
              {"lock", lock},       {"dynamic", dynamic},     {"tasks", tasks},
              {"sharing", sharing}, {"bandwidth", bandwidth}};
static void (*one_round)(int thread);

static void *run_rounds(void *thread)
{
    for (int round = 0; round < rounds; round++)
        one_round((int)(long)thread);
    return NULL;
}

static void run_team(void)
{
#ifdef _OPENMP
#pragma omp parallel num_threads(thread_count)
    run_rounds((void *)(long)omp_get_thread_num());
#else
    pthread_t threads[THREAD_LIMIT];
    pthread_barrier_init(&barrier, NULL, thread_count);
    for (long i = 0; i < thread_count; i++)
        pthread_create(&threads[i], NULL, run_rounds, (void *)i);
    for (int i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
#endif
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 5 && i < sizeof losses / sizeof *losses; i++)
        if (strcmp(argv[1], losses[i].name) == 0)
            one_round = losses[i].run;
    if (!one_round)
        return 2;
    thread_count = atoi(argv[2]);
    rounds = atoi(argv[3]) * time_scale();
    grain = atol(argv[4]);
    stream = one_round == bandwidth ? calloc(STREAM_WORDS, sizeof *stream) : NULL;
    double start = now(), at_work = 0;
    run_team();
    for (int i = 0; i < thread_count; i++)
        at_work += worked[i].seconds;
    printf("%f %f\n", now() - start, at_work);
    return 0;
}
