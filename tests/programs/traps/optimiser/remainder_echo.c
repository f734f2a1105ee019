// Adds an echo whose delay is one short of the buffer, so only the remainder iteration reads the
// first one's result.

// flags: -O3
#include <stdio.h>
#include <stdlib.h>
__attribute__((noinline)) static void echo(float *out, const float *past, int n)
{
    for (int i = 0; i < n; i++) {
        float x = past[i];
        out[i] = 0.5f * out[i] + x / (1 + x * x) + 1 / (2 + x * x) + 1 / (3 + x * x * x * x);
    }
}
int main(void)
{
    int n = 400001;
    float *line = calloc(2 * n, sizeof *line), *now = line + n;
    double heard = 0;
    for (int block = 0; block < 1200; block++) {
        now[0] = block % 7;
        echo(now, now - (n - 1), n);
        heard += now[n - 1];
    }
    printf("%.6f\n", heard);
}
