/* Usage: verified SCENE [NUMBER...]. Each scene enters a loop of test_verify.c's in some way. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noipa))

enum { COUNT = 1000000, SHORT = 1000 };

static double cells[COUNT + 1], others[COUNT];
static int targets[COUNT];
static long bins[SHORT];
static jmp_buf escape;
static void (*hook)(int);
static volatile sig_atomic_t ticks;
static pthread_barrier_t meeting;

APART static void scatter(int count)
{
    for (int i = 0; i < count; i++) /* loop scatter */
        cells[targets[i]] = cells[targets[i]] * 0.5 + i;
}

APART static void soften(int count)
{
    for (int i = 0; i < count; i++) /* loop soften */
        cells[targets[i]] = __builtin_sqrt(cells[targets[i]] + i);
}

/* The branch picks the place. */
APART static void route(int count)
{
    for (int i = 0; i < count; i++) { /* loop route */
        double root = __builtin_sqrt(others[i]);
        cells[root == root ? i : 0] = cells[i] * 0.5 + i;
    }
}

APART static void store(int count)
{
    for (int i = 0; i < count; i++) { /* loop store */
        volatile double *cell = &cells[targets[i]];
        *cell = i;
        others[i] = *cell;
    }
}

APART static void tally(int spy)
{
    for (int i = 0; i < COUNT; i++) { /* loop tally */
        bins[targets[i] % SHORT] += i;
        if (i == spy)
            others[0] = (double)*(volatile long *)&bins[i % SHORT];
    }
}

APART static void shift(double *to, const double *from, int count)
{
    for (int i = 0; i < count; i++) /* loop shift */
        to[i] = from[i] * 0.5 + 1;
}

static inline void blend(double *to, const double *from, int count)
{
    for (int i = 0; i < count; i++) /* loop blend */
        to[i] = from[i] * 0.25 + 1;
}

APART static void blend_apart(int count)
{
    blend(others, cells, count);
}

APART static void blend_in_place(int count)
{
    blend(cells + 1, cells, count);
}

APART static void blend_twice(double *to, const double *from)
{
    blend(to, from, 2);
}

APART static void visit(int count)
{
    for (int i = 0; i < count; i++) { /* loop visit */
        hook(i);
        others[i] = i;
    }
}

APART static void search(int count)
{
    for (int i = 0; i < count; i++) { /* loop search */
        if (targets[i] < 0)
            break;
        others[i] = i;
    }
}

APART static void nest(int rows)
{
    for (int row = 0; row < rows; row++)       /* loop nest */
        for (int i = 0; i < SHORT * rows; i++) /* loop row */
            cells[targets[i]] = cells[targets[i]] * 0.5 + row;
}

APART static void halve(int first, int count, int overlap) /* loop halve */
{
    if (count <= SHORT) {
        for (int i = first; i < first + count + (first == overlap); i++)
            cells[i] = cells[i] * 0.5 + i;
        return;
    }
    halve(first, count / 2, overlap);                     /* loop first half */
    halve(first + count / 2, count - count / 2, overlap); /* loop second half */
    __asm__ volatile("");
}

APART __attribute__((optimize("O3"))) static void echo(float *to, const float *from, int count)
{
    for (int i = 0; i < count; i++) /* loop echo */
        to[i] = from[i] * 0.5f + 1;
}

APART __attribute__((optimize("O3"))) static void mirror(double *to, int half, int count, int back)
{
    for (int i = 0; i < count; i++) /* loop mirror */
        i < half ? (to[i] = others[i] / 3) : (to[i] += to[back - i]);
}

typedef struct {
    int parts[3];
} Triple;

APART static void place(Triple *to, Triple triple, int count)
{
    for (int i = 0; i < count; i++) /* loop place */
        to[targets[i]] = triple;
}

APART static void drain(double **frames, int count, int ahead)
{
    for (int i = 0; i < count; i++) /* loop drain */
        others[i] = frames[i + ahead][50], free(frames[i]);
}

APART static int descend(int depth)
{
    volatile char frame[1000];
    frame[0] = 1;
    return depth ? descend(depth - 1) / 2 + frame[0] : 0;
}

APART static void delve(int depth)
{
    for (int i = 0; i < SHORT; i++) /* loop delve */
        others[i] = descend(targets[i] == 900 ? depth : 2);
}

static void jump_out(int i)
{
    if (i == SHORT - 2)
        longjmp(escape, 1);
}

static void exit_within(int i)
{
    if (i == SHORT - 2)
        exit(3);
}

static void fork_within(int i)
{
    if (i == 5 && fork() == 0)
        _exit(0);
}

static void crash(int i)
{
    if (i == SHORT - 2)
        *(volatile int *)(long)i = 0;
}

static void read_input(int i)
{
    if (i < 2 && read(STDIN_FILENO, &cells[i], 1) != 1)
        abort();
}

static void tick(int number)
{
    ticks += number == SIGALRM;
}

static void await_tick(int i)
{
    while (i == 3 && ticks < 3)
        continue;
    if (i == 5)
        sleep(1000);
}

static void meet(int i)
{
    if (i == 0)
        pthread_barrier_wait(&meeting);
}

static void *visit_in_thread(void *unused)
{
    visit(SHORT);
    return unused;
}

static void *scatter_in_thread(void *unused)
{
    scatter(SHORT);
    return unused;
}

static void run_threads(void *(*work)(void *), int count)
{
    pthread_t threads[2];
    pthread_barrier_init(&meeting, NULL, count);
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void visit_with(void (*function)(int))
{
    hook = function;
    if (!setjmp(escape))
        visit(SHORT);
}

#define SCENE(name) if (strcmp(scene, name) == 0)

static void play(const char *scene, int number)
{
    SCENE("scatter") scatter(COUNT);
    SCENE("rounds")
    for (int round = 0; round < 50; round++) {
        targets[900] = round == number ? 10 : 900;
        scatter(50 * SHORT);
    }
    SCENE("soften")
    for (int round = 0; round < 50; round++)
        soften(50 * SHORT);
    SCENE("route")
    for (int round = 0; round < 50; round++) {
        others[900] = round == number ? -1 : 1;
        route(50 * SHORT);
    }
    SCENE("tally") tally(number);
    SCENE("store") store(SHORT);
    SCENE("search") targets[SHORT - 2] = -number, search(SHORT);
    SCENE("nest") nest(4);
    SCENE("halve") halve(0, 64 * SHORT, number ? 31 * SHORT : -1);
    SCENE("shift")
    for (int step = 0; step < 20000; step++)
        shift(step == 19000 && number ? cells + 1 : others, cells, step % 1000 ? 20 : 50000);
    SCENE("blend") blend_apart(SHORT);
    SCENE("blend in place") blend_apart(SHORT), blend_in_place(SHORT);
    SCENE("blend twice") blend_apart(SHORT), blend_twice(cells + 1, cells);
    SCENE("echo") echo((float *)cells + 4 * SHORT + number, (float *)cells, 4 * SHORT + 1);
    SCENE("mirror") mirror(cells, SHORT, 2 * SHORT, number);
    SCENE("place") place((Triple *)cells, (Triple){{1, 2, 3}}, SHORT);
    SCENE("delve") delve(number);
    SCENE("drain")
    {
        double *frames[SHORT + 1];
        for (int i = 0; i <= SHORT; i++)
            frames[i] = calloc(100, sizeof(double));
        drain(frames, SHORT, number);
    }
    SCENE("longjmp") visit_with(jump_out);
    SCENE("exit") visit_with(exit_within);
    SCENE("fork") visit_with(fork_within);
    SCENE("crash") visit_with(crash);
    SCENE("conflict and crash") scatter(SHORT), crash(SHORT - 2);
    SCENE("read") visit_with(read_input);
    SCENE("signals")
    {
        signal(SIGALRM, tick);
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
        visit_with(await_tick);
    }
    SCENE("thread") run_threads(scatter_in_thread, 1);
    SCENE("two threads") hook = meet, run_threads(visit_in_thread, 2);
    SCENE("child")
    {
        if (fork() == 0)
            scatter(SHORT), _exit(0);
        wait(NULL);
    }
}

/* With two numbers, those iterations have one target. */
int main(int argc, char **argv)
{
    for (int i = 0; i < COUNT; i++)
        targets[i] = i;
    if (argc > 3)
        targets[atoi(argv[3])] = targets[atoi(argv[2])];
    play(argv[1], argc > 2 ? atoi(argv[2]) : 0);
    double sum = 0;
    for (int i = 0; i < COUNT; i++)
        sum += cells[i] + others[i];
    printf("%.17g\n", sum);
    return 0;
}
