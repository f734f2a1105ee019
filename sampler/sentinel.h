/* Tells a signal that was sent to our whole process group from one that was sent to us alone. The
 * kernel marks no difference, so an idle process stands in the group and is asked. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    pid_t pid; /* 0 where there is none */
    int socket;
} GroupSentinel;

/* Call it while there is one thread. Sets errno on failure. */
bool sentinel_start(GroupSentinel *sentinel);
void sentinel_stop(GroupSentinel *sentinel);
/* Whether it has the signal from that sender too, or gets it within so many milliseconds. Each
 * signal that it gets is reported once. Safe in a signal handler. */
bool sentinel_saw(GroupSentinel *sentinel, int signal, pid_t sender, int milliseconds);
/* Takes one blocked signal of that number, and gives its sender; -1 if none comes in time. */
pid_t sentinel_take_signal(int signal, int milliseconds);
