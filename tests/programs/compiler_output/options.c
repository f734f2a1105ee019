/* Loops of each verdict, for building under many options. */
#include <math.h>
#include <stdio.h>

enum { N = 1000 };
double in[N], out[N];

__attribute__((noinline)) double halved(double x)
{
    return x / 2 + 1;
}

void map(void)
{
    for (int i = 0; i < N; i++) // is: doall
        out[i] = halved(in[i]);
}

int main(void)
{
    return 0;
}
