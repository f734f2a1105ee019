/* The costly part of each loop in this folder. -DEFFORT=20000 makes them worth recording. */
#ifndef EFFORT
#define EFFORT 50
#endif

static volatile int effort = EFFORT, item_total = 600;

static __attribute__((noinline)) unsigned work(unsigned seed)
{
    for (int step = effort; step > 0; step--)
        seed = (seed ^ seed >> 15) * 2246822519U + 7;
    return seed >> 8;
}
