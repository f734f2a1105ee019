/* Twenty loops that each wait on one recurrence. Prints the cycles that an iteration takes in
 * each one that is named as an argument. Build with -rdynamic. */
#include <dlfcn.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>

enum { COUNT = 1024, TRIALS = 2000 };

/* Not static, so that the compiler knows none of their values. */
double doubles[COUNT + 1], double_results[COUNT + 1];
float floats[COUNT], float_results[COUNT];
uint64_t words[COUNT], word_results[COUNT];
uint32_t links[COUNT];

/* Every value of `x` is stored, so that none of these is a reduction. */
#define RECURRENCE(name, type, inputs, results, step) \
    __attribute__((noinline)) void name(void)         \
    {                                                 \
        type x = inputs[0];                           \
        for (int i = 0; i < COUNT; i++) {             \
            type a = inputs[i];                       \
            step;                                     \
            results[i] = x;                           \
        }                                             \
    }
#define DOUBLES(name, step) RECURRENCE(name, double, doubles, double_results, step)
#define FLOATS(name, step) RECURRENCE(name, float, floats, float_results, step)
#define WORDS(name, step) RECURRENCE(name, uint64_t, words, word_results, step)

DOUBLES(prefix_sum, x += a)
DOUBLES(running_product, x *= a)
DOUBLES(smoothing, x = 0.75 * x + a)
DOUBLES(logistic_map, x = 0.9 * a * x * (1.5 - x))
DOUBLES(continued_fraction, x = a + 1 / x)
DOUBLES(newton_root, x = 0.5 * (x + a / x))
DOUBLES(nested_root, x = sqrt(x + a))
DOUBLES(clamped_sum, x = x + a < 99.5 ? x + a : 99.5)
DOUBLES(cubic, x = ((0.1 * x + 0.2) * x + 0.3) * x + 0.1 * a)
DOUBLES(truncation, x = (double)(int64_t)x + a)
FLOATS(float_filter, x = 0.5F * x + a)
FLOATS(float_ratio, x = a / (x + 1))
WORDS(congruential, x = x * 6364136223846793005U + a)
WORDS(xorshift, x ^= x << 13; x ^= x >> 7; x ^= x << 17; x += a)
WORDS(fnv_hash, x = (x ^ a) * 1099511628211U)
WORDS(rotating_hash, x = (x << 5 | x >> 59) + a; x ^= x >> 3)
WORDS(modular_product, x = (x * 48271 + a) % 2147483647)
WORDS(remainder_chain, x = (x + 1000003) % a)
WORDS(index_chase, x = links[(x + a) % COUNT])

/* `volatile` keeps the compiler from carrying the value in a register. */
__attribute__((noinline)) void through_memory(void)
{
    volatile double *cells = double_results;
    for (int i = 0; i < COUNT; i++)
        cells[i + 1] = cells[i] * 0.5 + 1;
}

/* Eight cycles an iteration, on any processor. */
__attribute__((noinline)) static void clock_reference(void)
{
    uint64_t x = 1;
    for (int i = 0; i < COUNT; i++)
        __asm__ volatile(".rept 8; add %0, %0; .endr" : "+r"(x));
}

static void nothing(void)
{
}

static double seconds_of(void (*loop)(void))
{
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    loop();
    clock_gettime(CLOCK_MONOTONIC, &end);
    return (double)(end.tv_sec - start.tv_sec) + 1e-9 * (double)(end.tv_nsec - start.tv_nsec);
}

static void report(const char *name, void (*loop)(void))
{
    double least = INFINITY, reference = INFINITY, overhead = INFINITY;
    for (int trial = 0; trial < TRIALS; trial++) {
        least = fmin(least, seconds_of(loop));
        reference = fmin(reference, seconds_of(clock_reference));
        overhead = fmin(overhead, seconds_of(nothing));
    }
    printf("%s %.2f\n", name, 8 * (least - overhead) / (reference - overhead));
}

int main(int count, char **names)
{
    for (int i = 0; i < COUNT; i++) {
        doubles[i] = 1 + sin(i + 1) / 64;
        floats[i] = (float)doubles[i];
        words[i] = 1009 + i * 7919 % 4001;
        links[i] = i * 389 % COUNT;
    }
    for (int index = 1; index < count; index++)
        report(names[index], (void (*)(void))dlsym(RTLD_DEFAULT, names[index]));
    return 0;
}
