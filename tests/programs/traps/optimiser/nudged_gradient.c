// A finite difference nudges one coordinate and puts it back, while every other iteration reads it.
#include <math.h>
#include <stdio.h>
#define N 4000
static double x[N], gradient[N];
static double cost(const double *at)
{
    double sum = 0;
    for (int k = 0; k < N; k++)
        sum += cos(at[k] * (k % 7 + 1));
    return sum;
}
int main(void)
{
    for (int k = 0; k < N; k++)
        x[k] = 0.01 * k;
    double base = cost(x);
    for (int i = 0; i < N; i++) {
        double kept = x[i];
        x[i] = kept + 1e-4;
        gradient[i] = (cost(x) - base) / 1e-4;
        x[i] = kept;
    }
    double norm = 0;
    for (int i = 0; i < N; i++)
        norm += gradient[i] * gradient[i];
    printf("%.4f\n", norm);
}
