// The build makes a helper's temporaries static, as for a small stack. The optimiser keeps them in
// registers.

// flags: -DSCRATCH=static
#include <math.h>
#include <stdio.h>
#ifndef SCRATCH
#define SCRATCH
#endif
#define N 200000
static double height[N];
static double ripple(double x)
{
    SCRATCH double phase, decay;
    phase = 3 * x + 1;
    decay = 1 / (1 + x * x);
    return decay * phase / (2 + phase * phase) + decay / (3 + phase);
}
int main(void)
{
    for (int step = 0; step < 400; step++)
        for (int i = 0; i < N; i++)
            height[i] = 0.999 * height[i] + ripple(i % 50 * 0.1 + step % 3);
    unsigned long digest = 0;
    for (int i = 0; i < N; i++)
        digest = digest * 31 + (long)(height[i] * 1e3);
    printf("%lu\n", digest);
}
