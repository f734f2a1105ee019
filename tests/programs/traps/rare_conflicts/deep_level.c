// Each level of a recursion smooths into a buffer of its own, until the buffers run out 16 levels
// down and it works in place.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
enum { N = 60000, BUFFERS = 16 };
static double *buffer[BUFFERS];
static double descend(double *from, int depth)
{
    if (depth > BUFFERS)
        return from[N / 2 - 1] + from[N / 8 - 1];
    double *to = depth < BUFFERS ? buffer[depth] : from, below = 0;
    for (int i = 0; i < N; i++) {
        to[i] = sin(from[i] + 3 * from[i + 1]) + depth;
    }
    below = descend(to, depth + 1);
    return below + 0.001 * to[depth];
}
int main(void)
{
    double *field = malloc((N + 1) * sizeof *field), sum = 0;
    for (int d = 0; d < BUFFERS; d++)
        buffer[d] = calloc(N + 1, sizeof(double));
    for (int i = 0; i <= N; i++)
        field[i] = i % 11;
    for (int cycle = 0; cycle < 20; cycle++)
        sum += descend(field, 0);
    printf("%.6f\n", sum);
}
