/* Usage: scattered KIND. Runs one kind of loop that `verify` has to check. */
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { COUNT = 1 << 20, ROW = 512 };

static double from[COUNT], to[COUNT];
static int targets[COUNT];

__attribute__((noipa)) static void map(double *out, const double *in, int count)
{
    for (int i = 0; i < count; i++)
        out[i] = sin(in[i]) + out[i] / 2;
}

__attribute__((noipa)) static void scatter(void)
{
    for (int i = 0; i < COUNT; i++)
        to[targets[i]] = sin(from[i]) + to[targets[i]] / 2;
}

int main(int argc, char **argv)
{
    const char *kind = argc > 1 ? argv[1] : "pointers";
    for (int i = 0; i < COUNT; i++)
        from[i] = i % 97, targets[i] = i ^ 5;
    for (int round = 0; round < 40; round++) {
        if (strcmp(kind, "table") == 0)
            scatter();
        else if (strcmp(kind, "pointers") == 0)
            map(to, from, COUNT);
        for (int i = 1; strcmp(kind, "entries") == 0 && i < COUNT / ROW; i++)
            map(to + i * ROW, to + (i - 1) * ROW, ROW);
        from[round] += to[COUNT - 1 - round];
    }
    printf("%.9f\n", to[COUNT - 1]);
    return 0;
}
