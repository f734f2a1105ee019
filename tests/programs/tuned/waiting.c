#include <unistd.h>

#ifndef SKEW
#define SKEW 0
#endif

long work(long seed)
{
    usleep(2000);
    return seed + SKEW * (seed == 10);
}
