/* Tells a signal that was sent to our whole process group from one that was sent to us alone. The
 * kernel marks no difference, so an idle process stands in the group and is asked. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    pid_t pid; /* 0 where there is none */
    int socket;
} Witness;

/* Call it while there is one thread. Sets errno on failure. */
bool witness_start(Witness *witness);
void witness_stop(Witness *witness);
/* Whether it has the signal from that sender too, or gets it within so many milliseconds. Each
 * signal is vouched for once. Safe in a signal handler. */
bool witness_saw(Witness *witness, int signal, pid_t sender, int milliseconds);
/* Takes one blocked signal of that number, and gives its sender; -1 if none comes in time. */
pid_t witness_take_signal(int signal, int milliseconds);
