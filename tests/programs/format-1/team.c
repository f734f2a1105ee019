#include <pthread.h>

pthread_barrier_t barrier;
pthread_mutex_t table_lock;

__attribute__((noipa)) void work(long units)
{
    for (volatile long i = 0; i < units * 12000000; i++) {
    }
}

void *run(void *units)
{
    for (int round = 0; round < 8; round++) {
        work((long)units);
        pthread_mutex_lock(&table_lock);
        work(1);
        pthread_mutex_unlock(&table_lock);
        pthread_barrier_wait(&barrier);
    }
    return 0;
}

int main(void)
{
    pthread_t other;
    pthread_barrier_init(&barrier, 0, 2);
    pthread_create(&other, 0, run, (void *)2);
    run((void *)6);
    return pthread_join(other, 0);
}
