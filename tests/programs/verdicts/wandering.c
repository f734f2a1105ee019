/* Model-labelled loops whose accesses no formula gives, or whose conflicts are easy to miss. */
#include "repeat.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { ROWS = 200, WIDTH = 24, SIZE = ROWS * WIDTH, LONG_RUN = 50000 };
static volatile int rows = ROWS, width = WIDTH;

KERNEL void insertion_sort_rows(int n, int m, const int *from, int *to)
{
    for (int row = 0; row < n; row++) { // expect: doall trip=200
        int *cells = to + row * m;
        memcpy(cells, from + row * m, m * sizeof *cells);
        for (int i = 1; i < m; i++) {
            int held = cells[i], j = i;
            for (; j > 0 && cells[j - 1] > held; j--)
                cells[j] = cells[j - 1];
            cells[j] = held;
        }
    }
}

KERNEL void least_to_front(int n, int m, int *table)
{
    for (int row = 0; row < n; row++) { // expect: doall trip=200
        int *cells = table + row * m, least = 0;
        for (int j = 1; j < m; j++)
            if (cells[j] < cells[least])
                least = j;
        int held = cells[0];
        cells[0] = cells[least];
        cells[least] = held;
    }
}

KERNEL void least_to_next_row(int n, int m, int *table)
{
    for (int row = 0; row < n - 1; row++) { // expect: carried
        int *cells = table + row * m, least = 0;
        for (int j = 1; j < m; j++)
            if (cells[j] < cells[least])
                least = j;
        cells[m + least] = cells[least] + 1;
    }
}

KERNEL void red_black(int n, int m, double *u)
{
    for (int i = 1; i < n - 1; i++) // expect: doall trip=198
        for (int j = 1 + i % 2; j < m - 1; j += 2)
            u[i * m + j] = (u[i * m + j - 1] + u[(i - 1) * m + j] + u[(i + 1) * m + j]) / 3;
}

KERNEL void red_with_corners(int n, int m, double *u)
{
    for (int i = 1; i < n - 1; i++) // expect: carried
        for (int j = 1 + i % 2; j < m - 1; j += 2)
            u[i * m + j] = (u[i * m + j - 1] + u[(i - 1) * m + j - 1] + u[(i + 1) * m + j]) / 3;
}

KERNEL void pair_forces(int n, const double *x, double *force)
{
    for (int i = 0; i < n; i++) { // expect: reduction trip=200
        for (int j = i + 1; j < n; j++) {
            double pull = 1 / (2 + x[j] * x[i]);
            force[i] += pull;
            force[j] -= pull;
        }
    }
}

KERNEL void eccentricities(int n, const int *links, int *farthest)
{
    static int distance[ROWS], queue[ROWS];
    for (int source = 0; source < n; source++) { // expect: doall trip=50
        memset(distance, -1, sizeof distance);
        int head = 0, tail = 1;
        distance[queue[0] = source] = 0;
        while (head < tail) {
            int node = queue[head++];
            for (int edge = 0; edge < 2; edge++) {
                int next = links[2 * node + edge] % n;
                if (distance[next] < 0)
                    distance[queue[tail++] = next] = distance[node] + 1;
            }
        }
        farthest[source] = distance[queue[tail - 1]];
    }
}

KERNEL void common_lengths(int n, int m, const int *words, int *lengths)
{
    int above[WIDTH + 1], current[WIDTH + 1];
    for (int row = 0; row < n - 1; row++) { // expect: doall trip=199
        memset(above, 0, sizeof above);
        for (int i = 0; i < m; i++) {
            current[0] = 0;
            for (int j = 0; j < m; j++) {
                int best = current[j] > above[j + 1] ? current[j] : above[j + 1];
                current[j + 1] =
                    words[row * m + i] == words[(row + 1) * m + j] ? above[j] + 1 : best;
            }
            memcpy(above, current, sizeof above);
        }
        lengths[row] = above[m];
    }
}

KERNEL void print_numbers(int n, const int *numbers, int *digits)
{
    for (int i = 0; i < n; i++) { // expect: doall trip=200
        char text[16];
        snprintf(text, sizeof text, "%d", numbers[i]);
        digits[i] = text[0];
    }
}

KERNEL void print_in_a_row(int n, const int *numbers, char *text)
{
    for (int i = 0; i < n; i++) // expect: carried
        text += snprintf(text, 16, "%d", numbers[i]);
}

int least;

KERNEL void least_into_global(int n, const short *numbers)
{
    for (int i = 0; i < n; i++) // expect: reduction trip=4800
        if (numbers[i] < least)
            least = numbers[i];
}

/* One sample in the whole run clips. */
KERNEL void turn_down_on_clip(int n, const double *x, double *gain, double *y)
{
    for (int i = 0; i < n; i++) { // expect: carried
        if (x[i] > 1e6)
            *gain *= 0.999;
        y[i] = sqrt(x[i] * *gain);
    }
}

int main(void)
{
    int *numbers = calloc(SIZE, sizeof *numbers), *out = calloc(SIZE, sizeof *out);
    double *x = calloc(ROWS, sizeof *x), *force = calloc(ROWS, sizeof *force);
    double *grid = calloc(LONG_RUN, sizeof *grid), *signal = calloc(LONG_RUN, sizeof *signal);
    short *shorts = calloc(SIZE, sizeof *shorts);
    double gain = 1;
    for (int i = 0; i < SIZE; i++)
        numbers[i] = (int)(i * 2654435761U >> 12) % 1000;
    signal[LONG_RUN / 3] = 1e7;
    REPEAT(insertion_sort_rows(rows, width, numbers, out));
    REPEAT(least_to_front(rows, width, out));
    REPEAT(least_to_next_row(rows, width, out));
    REPEAT(red_black(rows, width, grid));
    REPEAT(red_with_corners(rows, width, grid));
    REPEAT(pair_forces(rows, x, force));
    REPEAT(eccentricities(rows / 4, numbers, out));
    REPEAT(common_lengths(rows, width, numbers, out));
    REPEAT(print_numbers(rows, numbers, out));
    REPEAT(print_in_a_row(rows, numbers, (char *)out));
    REPEAT(least_into_global(rows * width, shorts));
    REPEAT(turn_down_on_clip(LONG_RUN, signal, &gain, grid));
    printf("%g %d\n", grid[5] + force[3] + gain, out[7]);
}
