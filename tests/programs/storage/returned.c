/* A loop whose function has returned, and whose frame another has taken. */
#include "expect.h"

#include <stdlib.h>

volatile int rounds = 1;

__attribute__((noinline)) static void run(void)
{
    _Alignas(64) double sums[8];
    int line = __LINE__ + 1;
    for (int round = 0; round < rounds; round++) {
        int scratch[16];
        mark_loop(line, line + 5);
        expect(sums, sizeof sums, "sums stack array");
        expect(scratch, sizeof scratch, "scratch stack array local");
    }
}

__attribute__((noinline)) static void successor(void)
{
    char cover[512];
    expect(cover, ANY_EXTENT, "");
    stop();
}

int main(void)
{
    long total;
    int *results = malloc(400);
    expect(&total, sizeof total, "total stack");
    expect(results, BLOCK, "results heap array");
    run();
    successor();
    free(results);
}
