/* Model-labelled loops whose verdict turns on what is carried in registers. */
#include "repeat.h"

#include <math.h>
#include <stdint.h>
#include <stdio.h>

enum { SIZE = 20000 };
static volatile int size = SIZE;
double x[SIZE + 8], y[SIZE + 8], total, scratch;
int key[SIZE], packed[SIZE], counter;
unsigned char bytes[SIZE];

KERNEL int index_of_least(int n)
{
    int best = 0;
    double least = x[0];
    for (int i = 0; i < n; i++) // expect: carried
        if (x[i] < least)
            least = x[i], best = i;
    return best;
}

KERNEL int find(int n, double wanted)
{
    for (int i = 0; i < n; i++) // expect: serial
        if (x[i] == wanted || x[i] == x[n - 9])
            return i;
    return -1;
}

KERNEL int last_above(int n, double limit)
{
    int last = -1;
    for (int i = 0; i < n; i++) // expect: carried
        if (x[i] > limit)
            last = i;
    return last;
}

KERNEL int compact(int n)
{
    int used = 0;
    for (int i = 0; i < n; i++) // expect: carried
        if (key[i] & 1)
            packed[used++] = key[i];
    return used;
}

KERNEL void differences(int n)
{
    double previous = x[0];
    for (int i = 1; i < n; i++) { // expect: carried
        double current = x[i];
        y[i] = current - previous;
        previous = current;
    }
}

KERNEL void stencil(int n)
{
    for (int i = 1; i < n; i++) // expect: doall trip=19999
        y[i] = x[i - 1] + x[i] * x[i + 1];
}

KERNEL void named_stencil(int n)
{
    double left, middle, right;
    for (int i = 1; i < n; i++) { // expect: doall trip=19999
        left = x[i - 1];
        middle = x[i];
        right = x[i + 1];
        y[i] = left * middle / (right + 1);
    }
}

KERNEL void shift_left(int n)
{
    for (int i = 0; i < n; i++) // expect: doacross
        y[i] = y[i + 1] * 0.5 + 1;
}

KERNEL void count_up(int n, int step)
{
    for (int i = 1; i < n; i++) // expect: serial
        packed[i] = packed[i - 1] + step;
}

KERNEL void triangle_numbers(int n)
{
    for (int i = 1; i < n; i++) // expect: serial
        packed[i] = packed[i - 1] + i;
}

KERNEL long drift(int n)
{
    long sum = 0, step = 5;
    for (int i = 0; i < n; i++) { // expect: carried
        sum += step;
        step -= key[i];
    }
    return sum;
}

KERNEL int largest_key(int n)
{
    int largest = 0;
    for (int i = 0; i < n; i++) // expect: reduction trip=20000
        if (key[i] > largest)
            largest = key[i];
    return largest;
}

KERNEL unsigned fold_bits(int n)
{
    unsigned bits = 0;
    for (int i = 0; i < n; i++) // expect: reduction trip=20000
        bits ^= key[i] * 40503U;
    return bits;
}

KERNEL long count_letters(int n)
{
    long count = 0;
    for (int i = 0; i < n; i++) // expect: reduction trip=20000
        count += bytes[i] >= 'a' && bytes[i] <= 'z';
    return count;
}

KERNEL double largest_size(int n)
{
    double largest = 0;
    for (int i = 0; i < n; i++) // expect: reduction trip=20000
        largest = fmax(largest, fabs(x[i] - y[i]));
    return largest;
}

KERNEL void sum_into_global(int n)
{
    for (counter = 0; counter < n; counter++) { // expect: reduction trip=20000
        scratch = sqrt(x[counter] + 1);
        total += scratch * scratch;
    }
}

KERNEL void sum_through_pointer(int n, const double *from, double *sum)
{
    for (int i = 0; i < n; i++) // expect: reduction trip=20000
        *sum += from[i];
}

KERNEL void some_into_global(int n, const int *keys)
{
    for (int i = 0; i < n; i++) // expect: reduction trip=20000
        if (keys[i] & 1)
            total += atan(keys[i]);
}

KERNEL double sum_with_snapshot(int n)
{
    double sum = 0;
    for (int i = 0; i < n; i++) // expect: not-parallel
        if (key[i] & 1)
            scratch = sum += x[i];
    return sum;
}

KERNEL unsigned largest_unsigned(int n)
{
    unsigned largest = 0;
    for (int i = 0; i < n; i++) // expect: reduction trip=20000
        if ((unsigned)key[i] > largest)
            largest = key[i];
    return largest;
}

KERNEL double sum_beside_stores(int n, const double *from, double *to, double *sum)
{
    *sum = 0;
    for (int i = 0; i < n; i++) { // expect: reduction
        *sum += from[i];
        to[i] = 2 * from[i];
    }
    return *sum;
}

KERNEL double decay(int n)
{
    double level = 0;
    for (int i = 0; i < n; i++) // expect: serial trip=20000
        level = 0.9 * level + x[i];
    return level;
}

KERNEL double restart(int n)
{
    double run = 0;
    for (int i = 0; i < n; i++) // expect: carried
        run = key[i] % 7 ? run + x[i] : 0;
    return run;
}

KERNEL long escape_times(int side)
{
    long sum = 0;
    for (int row = 0; row < side; row++) {              // expect: reduction trip=40
        for (int column = 0; column < side; column++) { // expect: reduction trip=40
            double real = 0, imaginary = 0;
            int steps = 0;
            while (steps < 200 && real * real + imaginary * imaginary < 4) { // expect: serial
                double next = real * real - imaginary * imaginary + 2.0 * column / side - 1.5;
                imaginary = 2 * real * imaginary + 2.0 * row / side - 1;
                real = next;
                steps++;
            }
            sum += steps;
        }
    }
    return sum;
}

static double uniform(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (double)(*state >> 11) * 0x1p-53;
}

KERNEL long seeded_trials(int n)
{
    long hits = 0;
    for (int trial = 0; trial < n; trial++) { // expect: reduction trip=200
        uint64_t state = trial * 77U + 1;
        for (int k = 0; k < 100; k++) // expect: carried
            hits += uniform(&state) < 0.25;
    }
    return hits;
}

KERNEL void pair_sums(int n)
{
    for (int i = 0; i < n; i++) { // expect: doall trip=200
        double sum = 0;
        for (int j = 0; j < i; j++)
            sum += 1 / (1 + x[i] + x[j]);
        y[i] = sum;
    }
}

KERNEL void chained_pair_sums(int n)
{
    for (int i = 0; i < n; i++) { // expect: carried
        double sum = 0.5 * y[i];
        for (int j = 0; j < i; j++)
            sum += 1 / (1 + x[i] + x[j]);
        y[i + 1] = sum;
    }
}

KERNEL int fibonacci(int n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

KERNEL void pure_recursion(int n)
{
    for (int i = 0; i < n; i++) // expect: doall trip=200
        packed[i] = fibonacci(8 + key[i] % 4);
}

int main(void)
{
    int n = size;
    volatile double sink = 0;
    double sum = 0;
    for (int i = 0; i < n; i++) {
        key[i] = (int)(i * 2654435761U >> 12);
        bytes[i] = (unsigned char)key[i];
        x[i] = y[i] = key[i] % 1000;
    }
    REPEAT(sink += index_of_least(size));
    REPEAT(sink += find(size, -1 - fabs(sink)));
    REPEAT(sink += last_above(size, 900));
    REPEAT(sink += compact(size));
    REPEAT(differences(size));
    REPEAT(stencil(size));
    REPEAT(named_stencil(size));
    REPEAT(shift_left(size));
    REPEAT(count_up(size, size / 5000));
    REPEAT(triangle_numbers(size));
    REPEAT(sink += drift(size));
    REPEAT(sink += largest_key(size));
    REPEAT(sink += fold_bits(size));
    REPEAT(sink += count_letters(size));
    REPEAT(sink += largest_size(size));
    REPEAT(sum_into_global(size));
    REPEAT(sum_through_pointer(size, x, &sum));
    REPEAT(some_into_global(size, key));
    REPEAT(sink += sum_with_snapshot(size));
    REPEAT(sink += largest_unsigned(size));
    REPEAT(sink += sum_beside_stores(size, x, y, &sum));
    REPEAT(sink += decay(size));
    REPEAT(sink += restart(size));
    REPEAT(sink += escape_times(size / 500));
    REPEAT(sink += seeded_trials(size / 100));
    REPEAT(pair_sums(size / 100));
    REPEAT(chained_pair_sums(size / 100));
    REPEAT(pure_recursion(size / 100));
    printf("%g %g\n", sink + sum, total + scratch);
}
