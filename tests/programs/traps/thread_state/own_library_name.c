// A static binary with its own erf, which remembers its last argument and result.

// flags: -static -fno-builtin
#include <stdio.h>
double exp(double), sqrt(double);
__attribute__((noinline)) double erf(double x)
{
    static double last_x = -1, last;
    if (x != last_x) {
        last_x = x;
        last = sqrt(1 - exp(-x * x * (1.2732 + 0.147 * x * x) / (1 + 0.147 * x * x)));
    }
    return last;
}
#define N 200000
static double share[N];
int main(void)
{
    for (int pass = 0; pass < 300; pass++)
        for (int i = 0; i < N; i++)
            share[i] += erf(i / 4 % 100 * 0.02);
    unsigned long digest = 0;
    for (int i = 0; i < N; i++)
        digest = digest * 31 + (long)(share[i] * 100);
    printf("%lu\n", digest);
}
