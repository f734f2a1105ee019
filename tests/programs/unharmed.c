/* Uses threads and OpenMP in awkward ways, and prints what it sees. The preloaded library must
 * change none of it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <omp.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static sem_t semaphore;

static void unlock(void *lock)
{
    pthread_mutex_unlock(lock);
}

static void *wait_forever(void *unused)
{
    pthread_mutex_lock(&mutex);
    pthread_cleanup_push(unlock, &mutex);
    for (;;)
        pthread_cond_wait(&never, &mutex);
    pthread_cleanup_pop(1);
    return unused;
}

static void *die_holding(void *lock)
{
    pthread_mutex_lock(lock);
    pthread_exit((void *)7);
}

static void misuse_locks(void)
{
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, wait_forever, NULL);
    pthread_cancel(thread);
    pthread_join(thread, &result);
    printf("cancelled %d\n", result == PTHREAD_CANCELED);

    pthread_mutexattr_t attributes;
    pthread_mutex_t lock;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&lock, &attributes);
    pthread_create(&thread, NULL, die_holding, &lock);
    pthread_join(thread, &result);
    printf("exited %d, owner died %d\n", (int)(intptr_t)result, pthread_mutex_lock(&lock));
    pthread_mutex_consistent(&lock);
    printf("deadlock %d\n", pthread_mutex_lock(&lock));
    pthread_mutex_unlock(&lock);

    pthread_mutex_lock(&mutex);
    usleep(2000);
    errno = EDOM;
    int timeout = pthread_cond_timedwait(&never, &mutex, &(struct timespec){0});
    pthread_mutex_unlock(&mutex);
    printf("timeout %d, errno %d\n", timeout, errno);
    long refused = syscall(SYS_futex, NULL, 0, 0, NULL);
    printf("futex %ld, errno %d\n", refused, errno);
}

static void post(int number)
{
    (void)number;
    sem_post(&semaphore);
}

static void post_from_signals(void)
{
    int taken = 0;
    sem_init(&semaphore, 0, 0);
    signal(SIGALRM, post);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    while (taken < 200) {
        pthread_mutex_lock(&mutex);
        taken += sem_trywait(&semaphore) == 0;
        pthread_mutex_unlock(&mutex);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    int status;
    if (fork() == 0)
        _exit(pthread_mutex_lock(&mutex) + 3);
    wait(&status);
    printf("child %d\n", WEXITSTATUS(status));
}

static long fibonacci(int n)
{
    long first, second;
    if (n < 2)
        return n;
#pragma omp task shared(first)
    first = fibonacci(n - 1);
#pragma omp task shared(second)
    second = fibonacci(n - 2);
#pragma omp taskwait
    return first + second;
}

static void run_tasks(void)
{
    long sum = 0, chain = 1, reduced = 0;
    struct {
        _Alignas(64) long words[40];
    } block = {{5}};
#pragma omp parallel num_threads(3)
#pragma omp single
    {
        printf("fibonacci %ld\n", fibonacci(12));
#pragma omp taskloop reduction(+ : sum) grainsize(7)
        for (long i = 0; i < 100; i++)
            sum += i;
        for (int i = 0; i < 9; i++) {
#pragma omp task depend(inout : chain) firstprivate(block)
            chain = 3 * chain + i + block.words[0];
        }
    }
#pragma omp parallel num_threads(3) reduction(task, + : reduced)
#pragma omp task in_reduction(+ : reduced)
    reduced += 2;
    printf("taskloop %ld, chain %ld, reduced %ld\n", sum, chain, reduced);
}

static void run_loops(void)
{
    long sum = 0, order = 0, copies = 0;
    omp_nest_lock_t lock;
    omp_init_nest_lock(&lock);
#pragma omp parallel for num_threads(3) schedule(guided, 2)
    for (int i = 0; i < 100; i++) {
        omp_set_nest_lock(&lock);
        sum += i * omp_test_nest_lock(&lock);
        omp_unset_nest_lock(&lock);
        omp_unset_nest_lock(&lock);
    }
#pragma omp parallel num_threads(3)
    {
        int copy;
#pragma omp single copyprivate(copy)
        copy = 4;
#pragma omp parallel num_threads(2)
#pragma omp master
#pragma omp critical(copies)
        copies += copy;
#pragma omp for ordered schedule(dynamic)
        for (unsigned long long i = 0; i < 9; i++) {
#pragma omp ordered
            order = 10 * order + (long)i;
        }
    }
    printf("sum %ld, order %ld, copies %ld\n", sum, order, copies);
}

int main(void)
{
    printf("descriptor %d, dlerror %d\n", open("/dev/null", O_RDONLY), dlerror() != NULL);
    misuse_locks();
    fflush(stdout);
    post_from_signals();
    run_tasks();
    run_loops();
    return 5;
}
