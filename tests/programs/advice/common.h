/* What the C and C++ loops for the adviser's tests share. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define N 3000
#define BINS (1 << 4)
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define EACH(i, n) for (int i = 0; i < (n); i++)

typedef double real;
static real x[N], y[N];
static int key[N];

static void prepare(void)
{
    EACH(i, N)
    {
        x[i] = (i * 37 % 101) * 0.25;
        key[i] = i * 7 % BINS;
    }
}

static void show(const char *name, double extra)
{
    double sum = 0;
    EACH(i, N)
    {
        sum += y[i] * (i % 5 + 1);
        y[i] = 0;
    }
    printf("%s %.6f %.6f\n", name, sum, extra);
}
