// A variable-length scratch row of 5 MB. The first thread's private copy goes on the same stack as
// the original.
#include <math.h>
#include <stdio.h>
static double energy[48];
__attribute__((noinline)) static void scan(int bands, int n)
{
    double row[n];
    for (int b = 0; b < bands; b++) {
        for (int k = 0; k < n; k++)
            row[k] = sin(k * 0.001 * (b + 1));
        double e = 0;
        for (int k = 0; k < n; k++)
            e += row[k] * row[n - 1 - k];
        energy[b] = e;
    }
}
int main(int argc, char **argv)
{
    scan(48, 650000 + argc);
    printf("%.6f %.6f\n", energy[1], energy[47]);
}
