/* Two loops for `tune`. Once patched it is linked with waiting.c in place of computing.c, so that
 * threads gain the same on a busy machine as on an idle one. */
#include <stdio.h>
#include <time.h>

enum { COUNT = 32 };
static long first[COUNT], second[COUNT];

long work(long seed);

int main(void)
{
    int scale = 0;
    if (scanf("%d", &scale) != 1)
        scale = 1;
    for (int i = 0; i < COUNT; i++)
        first[i] = work(i * scale);
    for (int i = 0; i < COUNT; i++)
        second[i] = work(i + scale);
    printf("%ld after %ld seconds\n", first[9] + second[7], (long)clock() / CLOCKS_PER_SEC);
    return 0;
}
