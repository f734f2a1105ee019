// Keeps the last reading of each slot. The two readings of a slot are neighbours, so they are lanes
// of one vector iteration.

// flags: -O3
#include <stdio.h>
#include <stdlib.h>
__attribute__((noinline)) static void latest(float *restrict kept, const float *restrict reading,
                                             const int *restrict slot, int n)
{
    for (int i = 0; i < n; i++) {
        float x = reading[i];
        kept[slot[i]] = x / (1 + x * x) + 1 / (2 + x) + x / (3 + x * x * x);
    }
}
int main(void)
{
    int n = 400002;
    float *reading = malloc(n * sizeof *reading), *kept = calloc(n, sizeof *kept);
    int *slot = malloc(n * sizeof *slot);
    for (int i = 0; i < n; i++)
        reading[i] = i % 13, slot[i] = i;
    slot[n / 2] = slot[n / 2 - 1];
    double sum = 0;
    for (int pass = 0; pass < 500; pass++) {
        latest(kept, reading, slot, n);
        sum += kept[n / 2 - 1];
    }
    printf("%.6f\n", sum);
}
