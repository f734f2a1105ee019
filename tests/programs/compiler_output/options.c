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

void waves(void)
{
    for (int i = 0; i < N; i++) // is: doall
        out[i] = sin(in[i]) * cos(in[i]);
}

void print(void)
{
    for (int i = 0; i < N; i++) // is: serial printf
        printf("%g\n", out[i]);
}

void smooth(double level)
{
    for (int i = 0; i < N; i++) // is: serial level
        out[i] = level = halved(level) + in[i];
}

int main(void)
{
    return 0;
}
