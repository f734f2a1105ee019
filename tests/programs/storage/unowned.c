/* Memory that malloc did not give, and blocks that no variable leads to any more. */
#include "expect.h"

#include <stdlib.h>
#include <sys/mman.h>

extern const char the_store[];

__attribute__((noinline)) void fill(int *cells)
{
    __asm__ volatile("the_store: movl $1, (%0)" : : "D"(cells) : "memory");
}

__attribute__((noinline)) static void lose_blocks(void)
{
    int *lost = malloc(400);
    expect(lost, BLOCK, "- heap");
    expect_at(malloc(400), BLOCK, "cells heap", the_store);
}

int *counts;
double *weights;

static void share_out_arena(void)
{
    char *arena = mmap(NULL, 1 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    counts = (int *)(arena + 64);
    weights = (double *)(arena + 8192);
}

int main(void)
{
    share_out_arena();
    lose_blocks();
    mark_loop(0, 0);
    expect(&counts[100], ANY_EXTENT, "counts heap array");
    expect(&weights[100], ANY_EXTENT, "weights heap array");
    stop();
    return 0;
}
