/* Many threads that mostly sleep, and pass work through a queue.
 *
 *   crowd THREADS SECONDS ITEMS_A_SECOND */
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <time.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_items = PTHREAD_COND_INITIALIZER;
static long items;
static bool is_closed;

static void *consume(void *unused)
{
    pthread_mutex_lock(&lock);
    while (items > 0 || !is_closed) {
        if (items > 0)
            items--;
        else
            pthread_cond_wait(&has_items, &lock);
    }
    pthread_mutex_unlock(&lock);
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    int count = atoi(argv[1]);
    long ticks = (long)(atof(argv[2]) * 100), per_tick = atol(argv[3]) / 100;
    pthread_t threads[count];
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, consume, NULL);
    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    for (long tick = 0; tick < ticks; tick++) {
        for (long i = 0; i < per_tick; i++) {
            pthread_mutex_lock(&lock);
            items++;
            pthread_cond_signal(&has_items);
            pthread_mutex_unlock(&lock);
        }
        due.tv_nsec += 10000000;
        due.tv_sec += due.tv_nsec / 1000000000;
        due.tv_nsec %= 1000000000;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    }
    pthread_mutex_lock(&lock);
    is_closed = true;
    pthread_cond_broadcast(&has_items);
    pthread_mutex_unlock(&lock);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
