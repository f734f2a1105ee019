// A temporary is printed after the loop only under an option that the build defines, so private
// loses it.

// flags: -DVERBOSE
#include <math.h>
#include <stdio.h>
#define N 20000000
static float curve[N];
int main(void)
{
    double slope = 0;
    for (int i = 0; i < N; i++) {
        slope = cos(i * 1e-5) * exp(-i * 1e-8);
        curve[i] = slope * slope;
    }
#ifdef VERBOSE
    printf("final slope %.6f\n", slope);
#endif
    printf("%.6f\n", curve[N / 3]);
}
