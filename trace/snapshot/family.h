/* The real program under ptrace, with its threads and descendants. Their system calls happen and
 * their signals are delivered.
 *
 * Each address space is a Snapshot, which stands for whichever of its threads is stopped for the
 * listener. The calls of snapshot.h and the translator serve it as they do a copy. */
#pragma once

#include "trace/snapshot/snapshot.h"

typedef struct {
    void *context;
    /* Waits a moment, or until SIGCHLD. It reaps the first process, and is false from then on. */
    bool (*attend)(void *context);
    /* The first process has stopped for job control. */
    void (*suspended)(void *context, int signal);
    /* By a fork, which keeps the breakpoints, or else by an exec. */
    void (*started)(void *context, Snapshot *process, bool is_fork);
    /* A thread stands at a breakpoint, and goes on from its registers. It may be run here first,
     * unless another is being run. */
    void (*reached)(void *context, Snapshot *process, bool may_run);
    void (*ended)(void *context, Snapshot *process, bool is_left_running);
} FamilyListener;

/* For a child of ours that has yet to exec. It is killed if we are. */
bool family_seize(pid_t child, GError **error);
/* Returns once that child has ended, and the processes that outlast it are let go. */
void family_follow(pid_t child, const FamilyListener *listener);

/* A breakpoint is never stepped over: a thread gets past it in translation, or once it is lifted.
 */
bool family_plant(Snapshot *process, uint64_t address);
void family_lift(Snapshot *process, uint64_t address);
/* Whether the stopped thread is the one that its process began with. */
bool family_is_first_thread(const Snapshot *process);
/* Whether a system call of ours could break a seccomp filter of the program's. */
bool family_is_filtered(const Snapshot *process);
