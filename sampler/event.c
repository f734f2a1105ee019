/* The clock that live events are stamped with. */
#include "sampler/event.h"

#include <time.h>

uint64_t event_clock_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}
