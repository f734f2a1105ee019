/* What the kernel has counted for each thread of a process. It needs no help from the program. */
#pragma once

#include <glib.h>
#include <sched.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    pid_t pid, tid;
    uint64_t time_ns;   /* of the reading */
    uint64_t cpu_ns;    /* up to a scheduler tick behind for a running thread */
    uint64_t queued_ns; /* ready, but without a core */
    char name[16];
} ThreadClock;

/* Appends to an array of ThreadClock, and returns how many threads the process has. Adds the cores
 * that they may run on to `cores`. */
guint thread_clocks_read(pid_t pid, GArray *clocks, cpu_set_t *cores);

/* The processor time that the calling thread has used. */
double own_seconds(void);
/* The same to within 0.2 ms, and mostly without a system call, for timing many short jobs. */
double rough_own_seconds(void);
