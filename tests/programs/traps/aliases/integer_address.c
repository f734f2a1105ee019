// A temporary's address is aligned through an integer.
#include <stdint.h>
#include <stdio.h>
#define N 200000
static double r[N];
int main(void)
{
    char raw[64];
    for (int pass = 0; pass < 300; pass++)
        for (int i = 0; i < N; i++) {
            double *p = (double *)(((uintptr_t)raw + 15) & ~(uintptr_t)15);
            p[0] = i % 9 + pass;
            p[1] = p[0] * p[0];
            r[i] += p[0] / (1 + p[1]) + 1 / (2 + p[1]) + 1 / (3 + p[0]);
        }
    unsigned long d = 0;
    for (int i = 0; i < N; i++)
        d = d * 31 + (long)(r[i] * 1000);
    printf("%lu\n", d);
}
