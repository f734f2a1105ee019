/* Loops that each meet a different limit on two cores. -DKERNEL=NAME picks one. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static volatile int scale = 1;

static double *filled(int count)
{
    double *values = malloc(sizeof *values * count);
    for (int i = 0; i < count; i++)
        values[i] = 1 + i % 97;
    return values;
}

__attribute__((noinline)) static void take_roots(double *values, int count)
{
    for (int i = 0; i < count; i++)
        values[i] = sqrt(values[i] + 2) + 1 / values[i];
}

__attribute__((noinline)) static void add_scaled(double *to, const double *from, int count)
{
    for (int i = 0; i < count; i++)
        to[i] = 0.5 * to[i] + from[i];
}

__attribute__((noinline)) static void sum_pairs(double *sums, const double *values, int count)
{
    for (int i = 0; i < count; i++) {
        double sum = 0;
        for (int j = 0; j < i; j++)
            sum += 1 / (values[i] + values[j]);
        sums[i] = sum;
    }
}

__attribute__((noinline)) static double iterate(double value, int count)
{
    for (int i = 0; i < count; i++)
        value = sqrt(value + i);
    return value;
}

static double roots(int count, int rounds, int serial_steps)
{
    double *values = filled(count);
    for (int round = 0; round < rounds; round++) {
        take_roots(values, count);
        values[0] = iterate(values[0], serial_steps);
    }
    return values[0] + values[count - 1];
}

double compute(void)
{
    return roots(100000 * scale, 1500 * scale, 0);
}

double half_serial(void)
{
    return roots(100000 * scale, 750 * scale, 40000);
}

double short_entries(void)
{
    return roots(1000 * scale, 150000 * scale, 0);
}

double streaming(void)
{
    int count = 8000000 * scale;
    double *to = filled(count), *from = filled(count);
    for (int round = 0; round < 150; round++)
        add_scaled(to, from, count);
    return to[count - 1];
}

double triangle(void)
{
    int count = 3000 * scale;
    double *sums = filled(count), *values = filled(count);
    for (int round = 0; round < 100; round++) {
        sum_pairs(sums, values, count);
        values[round] += sums[count - 1];
    }
    return sums[count - 1];
}

int main(void)
{
    printf("%.9g\n", KERNEL());
}
