/* Keeps our own threads off the program's processor. */
#include "sampler/sidestep.h"

#include "sampler/event.h"
#include "sampler/process_scan.h"

#include <sys/resource.h>
#include <unistd.h>

enum { SHORTEST_STAY_NS = 5000000, PRIORITY_STEPS = 20 };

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

void sidestep_take_priority(void)
{
    g_autoptr(GArray) threads = process_threads(getpid());
    for (guint i = 0; i < threads->len; i++) {
        id_t thread = (id_t)g_array_index(threads, pid_t, i);
        setpriority(PRIO_PROCESS, thread, getpriority(PRIO_PROCESS, thread) - PRIORITY_STEPS);
    }
}
