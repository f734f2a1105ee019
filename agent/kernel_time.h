/* Time in the kernel, for an ordinary user, who may not sample there. Without it a plan would
 * promise to speed up a program's system calls. */
#pragma once

#include <glib.h>
#include <sys/types.h>

typedef struct {
    pid_t pid;
    double charged_seconds; /* how much of the kernel's count is already in some window */
} KernelTime;

KernelTime kernel_time_start(pid_t pid);
/* Shares what the process and its descendants have used since among an array of Profile. */
void kernel_time_charge(KernelTime *time, GPtrArray *windows);
