/* Keeps our own threads off the processor of a program that runs on just one. The scheduler likes
 * to wake a thread where it last ran, even if that preempts the program. */
#pragma once

#include <sched.h>
#include <stdint.h>
#include <sys/types.h>

enum { NO_CPU = -1 };

typedef struct {
    cpu_set_t allowed;
    int avoided;
    uint64_t moved_ns;
} Sidestep;

Sidestep sidestep_new(void);
/* Moves the calling thread and one other off `cpu`, unless they moved a moment ago or have nowhere
 * else to go. NO_CPU lets them run anywhere again. */
void sidestep_avoid(Sidestep *sidestep, int cpu, pid_t other_thread);
