// The build chooses the checksum's operator, and the default in the text is another.

// flags: -DFOLD=^
#include <stdio.h>
#ifndef FOLD
#define FOLD +
#endif
static unsigned long mix(unsigned long x)
{
    for (int round = 0; round < 20; round++)
        x = (x ^ x >> 29) * 0xbf58476d1ce4e5b9u + round;
    return x;
}
int main(void)
{
    unsigned long check = 0;
    for (long i = 0; i < 20000000; i++)
        check = check FOLD mix(i);
    printf("%lu\n", check);
}
