/* Model-labelled loops whose verdict turns on where their pointers and indices lead. */
#include "repeat.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { SIDE = 96, SIZE = SIDE * SIDE };
static volatile int side = SIDE;

KERNEL void transpose_in_place(int n, double *a)
{
    for (int i = 0; i < n; i++) { // expect: doall
        for (int j = 0; j < i; j++) {
            double held = a[i * n + j];
            a[i * n + j] = a[j * n + i];
            a[j * n + i] = held;
        }
    }
}

KERNEL void reverse(int n, double *a)
{
    for (int i = 0; i < n / 2; i++) { // expect: doall trip=4608
        double held = a[i];
        a[i] = a[n - 1 - i];
        a[n - 1 - i] = held;
    }
}

/* Unless it is weak, gcc 12 takes it to have no effect, and drops its calls. */
__attribute__((weak)) KERNEL void mirror(int n, double *a)
{
    for (int i = 0; i < n; i++) // expect: doacross
        a[i] = 0.5 * a[n - 1 - i] + 1;
}

KERNEL void odd_from_even(int n, double *a)
{
    for (int i = 1; i < n - 1; i += 2) // expect: doall
        a[i] = 0.5 * (a[i - 1] + a[i + 1]);
}

KERNEL void halve_index(int n, double *a, const double *b)
{
    for (int i = 0; i < n; i++) // expect: not-parallel
        a[i / 2] = 0.5 * a[i / 2] + b[i];
}

KERNEL void column_sums(int n, const double *a, double *sums)
{
    for (int i = 0; i < n; i++)     // expect: reduction trip=96
        for (int j = 0; j < n; j++) // expect: doall trip=96
            sums[j] += a[i * n + j];
}

KERNEL void shortest_paths(int n, int *restrict next, const int *restrict d)
{
    for (int i = 0; i < n; i++) // expect: doall trip=96
        for (int k = 0; k < n; k++)
            for (int j = 0; j < n; j++)
                if (d[i * n + k] + d[k * n + j] < next[i * n + j])
                    next[i * n + j] = d[i * n + k] + d[k * n + j];
}

KERNEL void knapsack(int items, int capacity, const int *weight, int *best)
{
    for (int item = 0; item < items; item++) // expect: carried
        for (int room = capacity; room >= weight[item]; room--)
            if (best[room - weight[item]] + item > best[room])
                best[room] = (best[room - weight[item]] + item) & 1023;
}

KERNEL void medians(int n, const int *from, int *to)
{
    int window[9];
    for (int i = 0; i < n - 9; i++) { // expect: doall trip=9207
        for (int k = 0; k < 9; k++) {
            int place = k;
            for (; place > 0 && window[place - 1] > from[i + k]; place--)
                window[place] = window[place - 1];
            window[place] = from[i + k];
        }
        to[i] = window[4];
    }
}

KERNEL void row_modes(int n, const int *a, int *counts, int *modes)
{
    for (int i = 0; i < n; i++) { // expect: doall trip=96
        memset(counts, 0, 64 * sizeof *counts);
        for (int j = 0; j < n; j++)
            counts[a[i * n + j] % 64]++;
        int mode = 0;
        for (int k = 0; k < 64; k++)
            mode = counts[k] > counts[mode] ? k : mode;
        modes[i] = mode;
    }
}

KERNEL void stale_scratch(int n, const double *a, double *work, double *out)
{
    for (int i = 0; i < n; i++) { // expect: carried
        for (int j = 0; j < n - 1; j++)
            work[j] = a[i * n + j];
        double sum = 0;
        for (int j = 0; j < n; j++)
            sum += work[j];
        out[i] = work[n - 1] = 0.001 * sum;
    }
}

KERNEL void bin_values(int n, const double *a, int *bins)
{
    for (int i = 0; i < n; i++) // expect: reduction trip=9216
        bins[(int)(a[i] * 0.05) & 63]++;
}

KERNEL void scan_in_memory(int n, const int *from, int *total, int *to)
{
    for (int i = 0; i < n; i++) { // expect: serial
        *total += from[i];
        to[i] = *total;
    }
}

KERNEL void mark_once(int n, const int *key, char *seen, int *first)
{
    memset(seen, 0, 1024);
    for (int i = 0; i < n; i++) { // expect: carried
        if (!seen[key[i]]) {
            seen[key[i]] = 1;
            first[i] = i;
        }
    }
}

KERNEL void follow_parents(int n, const int *parent, int *depth)
{
    for (int i = 1; i < n; i++) // expect: carried
        depth[i] = (depth[parent[i]] + 1) & 255;
}

KERNEL void scatter(int n, const int *target, const double *from, double *to)
{
    for (int i = 0; i < n; i++) // expect: doall trip=9216
        to[target[i]] = 0.5 * to[target[i]] + from[i];
}

KERNEL void scatter_far_twins(int n, const int *target, const double *from, double *to)
{
    for (int i = 0; i < n; i++) // expect: doacross
        to[target[i]] = 0.25 * to[target[i]] + from[i];
}

KERNEL void search_each(int n, const double *sorted, const double *wanted, int *places)
{
    for (int i = 0; i < n; i++) { // expect: doall trip=9216
        int low = 0, high = n;
        while (low < high) {
            int middle = (low + high) / 2;
            if (sorted[middle] < wanted[i])
                low = middle + 1;
            else
                high = middle;
        }
        places[i] = low;
    }
}

KERNEL void apply(int n, double (*function)(double), double *a)
{
    for (int i = 0; i < n; i++) // expect: doall trip=9216
        a[i] = function(a[i]);
}

static double damp(double value)
{
    return sqrt(fabs(value) + 1);
}

KERNEL void check_each(int n, const double *a, double *b)
{
    for (int i = 0; i < n; i++) { // expect: doall trip=9216
        if (a[i] < -1e9) {
            fprintf(stderr, "bad value %d\n", i);
            exit(1);
        }
        b[i] = log(a[i] + 2);
    }
}

int main(void)
{
    double *a = calloc(SIZE + 8, sizeof *a), *b = calloc(SIZE + 8, sizeof *b);
    double *sorted = calloc(SIZE, sizeof *sorted), *work = calloc(SIDE, sizeof *work);
    int *key = calloc(SIZE, sizeof *key), *out = calloc(SIZE, sizeof *out),
        *counts = calloc(1024, sizeof *counts);
    int *shuffled = calloc(SIZE, sizeof *shuffled), *twins = calloc(SIZE, sizeof *twins),
        *parent = calloc(SIZE, sizeof *parent);
    double (*volatile function)(double) = damp;
    for (int i = 0; i < SIZE; i++) {
        key[i] = 1 + (int)(i * 2654435761U >> 12) % 1000;
        a[i] = b[i] = key[i];
        sorted[i] = i * 0.1;
        shuffled[i] = i * 4093 % SIZE;
        twins[i] = i > SIZE / 2 && i % 8 == 0 ? shuffled[i - SIZE / 2] : shuffled[i];
        parent[i] = i ? key[i] % i : 0;
    }
    REPEAT(transpose_in_place(side, a));
    REPEAT(reverse(side * side, a));
    REPEAT(bin_values(side * side, a, counts));
    REPEAT(search_each(side * side, sorted, a, out));
    REPEAT(check_each(side * side, a, b));
    REPEAT(mirror(side * side, b));
    REPEAT(odd_from_even(side * side, b));
    REPEAT(halve_index(side * side, b, a));
    REPEAT(column_sums(side, a, work));
    REPEAT(shortest_paths(side, out, key));
    REPEAT(knapsack(side, side * side - 1, key, out));
    REPEAT(medians(side * side, key, out));
    REPEAT(row_modes(side, key, counts, out));
    REPEAT(stale_scratch(side, a, work, b));
    REPEAT(scan_in_memory(side * side, key, counts + side, out));
    REPEAT(mark_once(side * side, key, (char *)counts, out));
    REPEAT(follow_parents(side * side, parent, out));
    REPEAT(scatter(side * side, shuffled, a, b));
    REPEAT(scatter_far_twins(side * side, twins, a, b));
    REPEAT(apply(side * side, function, b));
    printf("%g %d\n", b[5] + work[3], out[7]);
}
