/* Keeps our own threads off the program's processor. */
#include "sampler/sidestep.h"

#include "sampler/event.h"

enum { SHORTEST_STAY_NS = 5000000 };

Sidestep sidestep_new(void)
{
    Sidestep sidestep = {.avoided = NO_CPU};
    sched_getaffinity(0, sizeof sidestep.allowed, &sidestep.allowed);
    return sidestep;
}

void sidestep_avoid(Sidestep *sidestep, int cpu, pid_t other_thread)
{
    if (cpu == sidestep->avoided || CPU_COUNT(&sidestep->allowed) < 2)
        return;
    uint64_t now_ns = event_clock_ns();
    if (cpu != NO_CPU && now_ns - sidestep->moved_ns < SHORTEST_STAY_NS)
        return;
    cpu_set_t rest = sidestep->allowed;
    if (cpu != NO_CPU)
        CPU_CLR(cpu, &rest);
    sched_setaffinity(other_thread, sizeof rest, &rest);
    sched_setaffinity(0, sizeof rest, &rest);
    sidestep->avoided = cpu;
    sidestep->moved_ns = now_ns;
}
