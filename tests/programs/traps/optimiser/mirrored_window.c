// Computes half of a window and mirrors it. gcc splits the loop at the middle, and each part alone
// is independent.

// flags: -O3
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
__attribute__((noinline)) static void window(double *w, int n, int half, double width)
{
    for (int i = 0; i < n; i++) {
        if (i < half)
            w[i] = exp(-width * i / n) * sin(3.14159 * i / n);
        else
            w[i] = w[n - 1 - i];
    }
}
int main(void)
{
    volatile int size = 200000;
    int n = size;
    double *w = calloc(n, sizeof *w), sum = 0;
    for (int trial = 0; trial < 300; trial++) {
        window(w, n, size / 2, 1 + trial % 9);
        sum += w[n / 2 + 10];
    }
    printf("%.6f\n", sum);
}
