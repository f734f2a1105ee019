// A ring buffer is mapped twice in a row, so a block that runs over its end overwrites its start
// under other addresses.
#define _GNU_SOURCE
#include <math.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
enum { CELLS = 1 << 17, BYTES = CELLS * sizeof(double) };
int main(void)
{
    int memory = memfd_create("ring", 0);
    if (ftruncate(memory, BYTES))
        return 1;
    double *ring = mmap(NULL, 2 * BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), sum = 0;
    for (int half = 0; half < 2; half++)
        mmap(ring + half * CELLS, BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, memory, 0);
    for (int block = 0; block < 120; block++) {
        for (int i = 0; i < CELLS + CELLS / 2; i++)
            ring[i] = sin(i * 0.001 + block);
        sum += ring[CELLS / 2 - 9];
    }
    printf("%.6f\n", sum);
}
