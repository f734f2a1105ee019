// The build makes `real` a float, and a float sum of millions of terms depends on their order.

// flags: -DREAL=float
#include <math.h>
#include <stdio.h>
#ifndef REAL
#define REAL double
#endif
typedef REAL real;
int main(void)
{
    real area = 0;
    for (int i = 0; i < 40000000; i++)
        area += 1 + 0.5 * sin(i * 1e-4);
    printf("%.1f\n", (double)area);
}
