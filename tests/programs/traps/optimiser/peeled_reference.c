// The first iteration, which the compiler peels, stores the reference level that all the others
// read.

// flags: -O3
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
__attribute__((noinline)) static void relative(double *level, const double *raw, int n)
{
    for (int i = 0; i < n; i++) {
        if (i == 0)
            level[i] = log(raw[i]);
        else
            level[i] = log(raw[i]) - level[0];
    }
}
int main(void)
{
    int n = 200000;
    double *raw = malloc(n * sizeof *raw), *level = calloc(n, sizeof *level), sum = 0;
    for (int i = 0; i < n; i++)
        raw[i] = 2 + i % 91;
    for (int frame = 0; frame < 400; frame++) {
        raw[0] = 1 + frame * 37 % 1000;
        relative(level, raw, n);
        sum += level[n / 2] + level[n / 8] + level[n / 3 + 1];
    }
    printf("%.6f\n", sum);
}
